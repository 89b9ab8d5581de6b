/** Reasoning that must be sent back to the provider in later requests. It never reaches a client or a plugin. */
import { isObject, type JsonObject } from "../../lib/json/parse.ts";
import type { ModelFailure } from "./failures.ts";
import type { ProviderOptions, StreamPart } from "./provider.ts";

export interface ReasoningBlock {
  text: string;
  /** Its signature or encrypted content, under the provider's namespace. */
  providerOptions?: ProviderOptions;
  /** The length of the content before it, if any. `textLength` includes `Reasoning.thinkBlocks`. */
  after?: [textLength: number, calls: number];
  /** The block has no text of its own: `providerOptions` belong to the answer's text that follows it. */
  isText?: true;
}

/** Stored as JSON in `thread_messages.reasoning`, so its keys must not change. */
export interface Reasoning {
  /** The name of the model that wrote it. */
  model?: string;
  blocks: ReasoningBlock[];
  /** The reasoning fields of a Chat Completions message. Servers differ in which, and reject the others. */
  fields: {
    reasoning_content?: string;
    reasoning?: string;
    reasoning_details?: JsonObject[];
    extra_content?: JsonObject;
  };
  /** Gemini's thought signatures. */
  calls: [callId: string, options: ProviderOptions][];
  /** The `<think>` blocks that were removed from the start of the answer. */
  thinkBlocks?: string;
  /**
   * The provider refused the reasoning of earlier messages, and this reply was made without it. Later requests omit
   * it too, because signatures are bound to everything that preceded them.
   */
  supersedesEarlier?: true;
}

/** What a block counts toward a reply's length even if it is empty. */
const BLOCK_OVERHEAD = 100;
const REFUSAL_PATTERN =
  /thinking.{0,40}block|bound to a different|signature|encrypted.content|reasoning.{0,20}item|item.{0,80}reasoning|reasoning_(content|details)|['"`.]reasoning['"`]/i;

export const createReasoning = (model: string): Reasoning => ({ model, blocks: [], fields: {}, calls: [] });

/** Signed reasoning becomes invalid when the instructions, tools, earlier messages or account change. */
export function isReasoningRefusal({ kind, providerMessage = "" }: ModelFailure): boolean {
  return kind === "request_refused" && REFUSAL_PATTERN.test(providerMessage);
}

/** OpenRouter streams each detail in fragments, and checks a signature against the whole. */
function addDetail(details: JsonObject[], fragment: JsonObject): number {
  const last = details.at(-1);
  const key = fragment.type === "reasoning.text"
    ? "text"
    : fragment.type === "reasoning.summary"
    ? "summary"
    : null;
  if (key === null || last === undefined || last.type !== fragment.type || last.index !== fragment.index) {
    details.push({ ...fragment });
    return JSON.stringify(fragment).length;
  }
  const { [key]: text, ...attributes } = fragment;
  const added = `${text ?? ""}`;
  last[key] = `${last[key] ?? ""}${added}`;
  // The signature, ID and format may each arrive in any fragment.
  const changed = Object.entries(attributes).filter(([name, value]) => value && value !== last[name]);
  Object.assign(last, Object.fromEntries(changed));
  return added.length + (changed.length > 0 ? JSON.stringify(changed).length : 0);
}

function addFields(fields: Reasoning["fields"], delta: JsonObject): number {
  let length = 0;
  for (const key of ["reasoning_content", "reasoning"] as const) {
    if (typeof delta[key] !== "string") continue;
    fields[key] = (fields[key] ?? "") + delta[key];
    length += delta[key].length;
  }
  if (isObject(delta.extra_content)) {
    fields.extra_content = delta.extra_content;
    length += JSON.stringify(delta.extra_content).length;
  }
  const fragments = Array.isArray(delta.reasoning_details) ? delta.reasoning_details.filter(isObject) : [];
  for (const fragment of fragments) length += addDetail(fields.reasoning_details ??= [], fragment);
  return length;
}

/** Returns the metadata that must be sent back with a part's block. A token estimate is only progress. */
function getSignatureMetadata(part: StreamPart): ProviderOptions | undefined {
  const metadata = "providerMetadata" in part ? part.providerMetadata : undefined;
  if (!part.type.startsWith("text-")) {
    return metadata?.anthropic?.estimatedTokens === undefined ? metadata : undefined;
  }
  return Object.values(metadata ?? {}).some(({ thoughtSignature, phase }) => thoughtSignature || phase)
    ? metadata
    : undefined;
}

/** Collects the reasoning in the stream of one reply from `model`. */
export function createReasoningCollector(model: string) {
  const reasoning = createReasoning(model);
  const { blocks, fields, calls } = reasoning;
  const blocksById = new Map<string, ReasoningBlock>();
  let lastTextMetadata = "";
  /** Counted separately, because some servers send the same reasoning in both. */
  let [blocksLength, fieldsLength] = [0, 0];

  function addBlock(block: ReasoningBlock, after: [number, number]): ReasoningBlock {
    if (after[0] + after[1] > 0) block.after = after;
    blocks.push(block);
    blocksLength += BLOCK_OVERHEAD;
    return block;
  }

  return {
    getLength: () => Math.max(blocksLength, fieldsLength),
    /** `after` is the length of the text and the number of calls before `part`. */
    addPart(part: StreamPart, after: [number, number]): void {
      if (part.type === "reasoning-fields") fieldsLength += addFields(fields, part.fields);
      const providerOptions = getSignatureMetadata(part);
      const metadata = providerOptions ? JSON.stringify(providerOptions) : "";
      if (part.type === "text-start" || part.type === "text-delta") {
        // The first delta repeats the metadata of the start.
        if (!providerOptions || metadata === lastTextMetadata) return;
        lastTextMetadata = metadata;
        addBlock({ text: "", providerOptions, isText: true }, after);
        blocksLength += metadata.length;
      } else if (
        part.type === "reasoning-start" || part.type === "reasoning-delta" || part.type === "reasoning-end"
      ) {
        if (part.type === "reasoning-start") blocksById.set(part.id, addBlock({ text: "" }, after));
        const block = blocksById.get(part.id);
        if (!block) return;
        const text = part.type === "reasoning-delta" ? part.delta : "";
        block.text += text;
        blocksLength += text.length;
        if (!providerOptions) return;
        blocksLength += metadata.length -
          (block.providerOptions ? JSON.stringify(block.providerOptions).length : 0);
        block.providerOptions = providerOptions;
      }
    },
    addCallSignature(callId: string, metadata: ProviderOptions | undefined): void {
      if (Object.values(metadata ?? {}).some(({ thoughtSignature }) => thoughtSignature)) {
        calls.push([callId, metadata!]);
      }
    },
    /** Returns the reasoning to store, if any. Providers reject a block with no signature. */
    finish(thinkBlocks: string): Reasoning | undefined {
      const signed = blocks.filter((block) => block.providerOptions);
      if (signed.length + calls.length + Object.keys(fields).length + thinkBlocks.length === 0) return;
      return { ...reasoning, blocks: signed, ...(thinkBlocks !== "" && { thinkBlocks }) };
    },
  };
}
