/** Converts a `ModelRequest` into call options that the provider accepts, whatever the thread contains. */
import type { ModelConfig } from "../../protocol/deployment.ts";
import type { AiMessage, Message, ToolMessage } from "../../sdk/types/messages.ts";
import type { ModelRequest } from "../../sdk/types/middleware.ts";
import { formatAttachments, getAttachments, type RequestImages } from "../context/attachments.ts";
import type { Dialect } from "./dialect.ts";
import type { CallOptions, Provider, ProviderOptions } from "./provider.ts";
import type { Reasoning, ReasoningBlock } from "./reasoning.ts";
import { toWireSchema } from "./tool_schemas.ts";

export interface PromptInput {
  request: ModelRequest;
  getReasoning(message: AiMessage): Reasoning | undefined;
  dialect: Dialect;
  getWireSchema?: typeof toWireSchema;
  images?: RequestImages;
  maxOutputTokens: number | undefined;
}

type Turn = CallOptions["prompt"][number];
type AiPart = Extract<Turn, { role: "assistant" }>["content"][number];

/** An invalid name or ID from the model must not make the provider reject every later request of the thread. */
const sanitizeName = (name: string) => name.replace(/[^\w-]/g, "_").slice(0, 64) || "_";
/** Anthropic rejects a text block that contains only whitespace. */
const toTextParts = (text: string) => /\S/.test(text) ? [{ type: "text" as const, text }] : [];

/** Inserted where a run ended without an answer. Mistral and many chat templates require alternating roles. */
const PLACEHOLDER_ANSWER = "(No answer was given.)";
/** The value that Google documents for a call that Gemini did not make. */
const PLACEHOLDER_SIGNATURE = { google: { thoughtSignature: "skip_thought_signature_validator" } };

function toUserTurns(message: Message, images: RequestImages = new Map()): Turn[] {
  const text = [message.content, ...formatAttachments(message, images)].filter(Boolean).join("\n\n");
  const imageParts = getAttachments(message).filter(({ path }) => images.has(path)).map((
    { path, media_type },
  ) => ({
    type: "file" as const,
    mediaType: media_type,
    data: { type: "data" as const, data: images.get(path)! },
  }));
  return toTextParts(text).map((part) => ({ role: "user", content: [part, ...imageParts] }));
}

/** Anthropic rejects an empty error. */
function getResultText({ content, is_error }: ToolMessage): string {
  return /\S/.test(content) ? content : is_error ? "The tool failed." : "(No output.)";
}

/**
 * Restores each block to its original index, because providers reject a turn in which one has moved. They also reject
 * a turn that ends in reasoning, as a hook can leave it, so such blocks are left out.
 */
function interleaveReasoning(text: string, calls: AiPart[], blocks: ReasoningBlock[]): AiPart[] {
  const parts: AiPart[] = [];
  let [textOffset, callIndex] = [0, 0];
  let textOptions: ProviderOptions | undefined;
  function appendPartsUpTo(textEnd: number, callsEnd: number): void {
    const slice = text.slice(textOffset, textEnd);
    if (textOptions) parts.push({ type: "text", text: slice, providerOptions: textOptions });
    else parts.push(...toTextParts(slice));
    parts.push(...calls.slice(callIndex, callsEnd));
    [textOffset, callIndex, textOptions] = [textEnd, callsEnd, undefined];
  }
  for (const { after, isText, ...block } of blocks) {
    appendPartsUpTo(after?.[0] ?? 0, after?.[1] ?? 0);
    if (isText) textOptions = block.providerOptions;
    else parts.push({ type: "reasoning", ...block });
  }
  appendPartsUpTo(text.length, calls.length);
  while (parts.at(-1)?.type === "reasoning") parts.pop();
  return parts;
}

/** Returns the reasoning to send with each message. Another model would reject the signatures and fields. */
function selectReasoning({ request, getReasoning }: PromptInput, model: string): Map<Message, Reasoning> {
  const selected = new Map<Message, Reasoning>();
  for (const message of request.messages) {
    const reasoning = message.type === "ai" ? getReasoning(message) : undefined;
    if (reasoning?.model !== model) continue;
    if (reasoning.supersedesEarlier) selected.clear();
    selected.set(message, reasoning);
  }
  return selected;
}

/** Returns a function that maps each call's ID to one that the provider accepts, the same in every request. */
function createIdMapper({ provider }: ModelConfig, dialect: Dialect): (id: string) => string {
  if (provider === "anthropic") return sanitizeName;
  // Some OpenAI-compatible models parse their own IDs, such as `functions.ls:0`.
  if (!dialect.has("short_call_ids")) return (id) => id;
  const indexes = new Map<string, number>();
  return (id) => `call${String(indexes.getOrInsert(id, indexes.size)).padStart(5, "0")}`;
}

export function createCallOptions(input: PromptInput, provider: Provider, config: ModelConfig): CallOptions {
  const {
    request: { instructions, messages, tools },
    dialect,
    maxOutputTokens,
    getWireSchema = toWireSchema,
  } = input;
  const reasoningByMessage = selectReasoning(input, config.name);
  const toWireId = createIdMapper(config, dialect);
  const defaultFields = dialect.has("reasoning_content_required") ? { reasoning_content: "" } : {};
  const defaultSignature = dialect.has("call_signature_required") ? PLACEHOLDER_SIGNATURE : undefined;

  function createAssistantTurn(content: AiPart[], fields: Reasoning["fields"] = {}): Turn {
    const providerOptions = { openaiCompatible: { ...defaultFields, ...fields } } as ProviderOptions;
    return { role: "assistant", content, providerOptions };
  }

  function toAssistantTurns(message: AiMessage): Turn[] {
    if (!/\S/.test(message.content) && !message.tool_calls?.length) return [];
    const reasoning = reasoningByMessage.get(message);
    const calls = (message.tool_calls ?? []).map(({ id, name, args }, index) => ({
      type: "tool-call" as const,
      toolCallId: toWireId(id),
      toolName: sanitizeName(name),
      input: args,
      // Gemini signs only the first of parallel calls.
      providerOptions: reasoning?.calls.find(([callId]) => callId === id)?.[1] ??
        (index === 0 ? defaultSignature : undefined),
    }));
    const blocks = (reasoning && provider.selectBlocks?.(reasoning)) ?? [];
    const text = (reasoning?.thinkBlocks ?? "") + message.content;
    return [createAssistantTurn(interleaveReasoning(text, calls, blocks), reasoning?.fields)];
  }

  function toTurns(message: Message): Turn[] {
    if (message.type === "ai") return toAssistantTurns(message);
    if (message.type === "human") return toUserTurns(message, input.images);
    return [{
      role: "tool",
      content: [{
        type: "tool-result",
        toolCallId: toWireId(message.tool_call_id),
        toolName: sanitizeName(message.name),
        output: { type: message.is_error ? "error-text" : "text", value: getResultText(message) },
      }],
    }];
  }

  const prompt: Turn[] = toTextParts(instructions).map(({ text }) => ({ role: "system", content: text }));
  let needsAssistantTurn = false;
  for (const message of messages) {
    const turns = toTurns(message);
    // The middleware that adds a hidden message is responsible for its position.
    const isUserMessage = message.type === "human" && !message.hidden;
    if (isUserMessage && needsAssistantTurn && turns.length > 0 && config.provider !== "anthropic") {
      prompt.push(createAssistantTurn(toTextParts(PLACEHOLDER_ANSWER)));
    }
    if (turns.length > 0 && (isUserMessage || message.type !== "human")) {
      needsAssistantTurn = message.type !== "ai";
    }
    const previous = prompt.at(-1);
    // Gemini requires the results of parallel calls in one turn.
    if (previous?.role === "tool" && turns[0]?.role === "tool") previous.content.push(...turns[0].content);
    else prompt.push(...turns);
  }
  const call: CallOptions = {
    prompt,
    maxOutputTokens,
    tools: tools.map((tool) => ({ type: "function", ...tool, inputSchema: getWireSchema(tool.inputSchema) })),
  };
  return provider.configureCall(call, config, dialect);
}
