/** The event stream of the Chat Completions API, in the variants that servers send. */
import { isObject, type JsonObject } from "../../../lib/json/parse.ts";
import { getProviderError, readObject, readObjectArray } from "../event_fields.ts";
import type { StreamPart } from "../provider.ts";
import type { TextDelta } from "../text_deltas.ts";
import { MAX_ID_LENGTH, UNNAMED_TOOL } from "../tool_calls.ts";
import { pickTokenCounts } from "../usage.ts";

/** The key of thought signatures in stored provider options. */
export const SIGNATURE_NAMESPACE = "model";
/** Bounds the calls that the SDK buffers while it waits for their names. */
const MAX_CALL_INDEXES = 1024;

const TEXT_KEYS = new Set(["content", "reasoning_content", "reasoning"]);

const getFirstChoice = (chunk: JsonObject) => readObjectArray(chunk.choices)[0] ?? {};

function normalizeUsage(usage: unknown): JsonObject | null {
  if (!isObject(usage) || !usage.prompt_tokens) return null;
  const { prompt_tokens = 0, completion_tokens = 0, prompt_cache_hit_tokens = 0 } = pickTokenCounts(usage);
  const { cached_tokens = prompt_cache_hit_tokens } = pickTokenCounts(usage.prompt_tokens_details);
  return {
    prompt_tokens,
    completion_tokens,
    prompt_cache_hit_tokens: cached_tokens,
    prompt_tokens_details: { cached_tokens },
  };
}

export async function* normalizeEvents(chunks: AsyncIterable<JsonObject>): AsyncGenerator<JsonObject> {
  const hasNameByIndex = new Map<number, boolean>();
  const idByIndex = new Map<number, unknown>();

  function normalizeCall(call: JsonObject): JsonObject[] {
    const { name = null, arguments: input = null } = readObject(call.function);
    if (!call.id && !name && !input && !call.extra_content) return [];
    if (typeof call.index === "number" && !hasNameByIndex.get(call.index)) {
      hasNameByIndex.set(call.index, name !== null);
      if (call.id) idByIndex.set(call.index, call.id);
    }
    if (hasNameByIndex.size > MAX_CALL_INDEXES) {
      throw new Error(`Over ${MAX_CALL_INDEXES} tool call indexes.`);
    }
    const first_id = idByIndex.get(call.index as number);
    return [{
      ...call,
      first_id,
      function: { name, arguments: isObject(input) ? JSON.stringify(input) : input },
    }];
  }

  for await (const chunk of chunks) {
    const error = getProviderError(chunk);
    if (error) throw error;
    const choice = getFirstChoice(chunk);
    const delta = readObject(choice.delta);
    const calls = readObjectArray(delta.tool_calls).flatMap(normalizeCall);
    yield {
      choices: [{
        delta: { ...delta, role: null, tool_calls: calls },
        finish_reason: choice.finish_reason || null,
      }],
      usage: normalizeUsage(chunk.usage),
    };
  }
  // The SDK fails a reply that has a call without a name. With this name, the model gets a tool error instead.
  for (const [index, hasName] of hasNameByIndex) {
    if (!hasName) {
      yield { choices: [{ delta: { tool_calls: [{ index, function: { name: UNNAMED_TOOL } }] } }] };
    }
  }
}

export function findTextDelta(chunk: JsonObject): TextDelta | undefined {
  const { delta, finish_reason } = getFirstChoice(chunk);
  const fields = readObject(delta);
  if (chunk.usage || finish_reason || readObjectArray(fields.tool_calls).length > 0) return;
  const [key, ...otherKeys] = Object.keys(fields).filter((key) =>
    key !== "tool_calls" && fields[key] !== null
  );
  return key && TEXT_KEYS.has(key) && otherKeys.length === 0 ? { fields, key } : undefined;
}

export function extractParts(chunk: JsonObject): StreamPart[] {
  const delta = readObject(getFirstChoice(chunk).delta);
  const callParts = readObjectArray(delta.tool_calls).flatMap((call): StreamPart[] => {
    const signature = readObject(readObject(call.extra_content).google).thought_signature;
    // Some servers repeat the ID in every delta, so only its excess counts.
    const excessId = `${call.id}`.slice(MAX_ID_LENGTH);
    const { name, arguments: input } = readObject(call.function);
    const buffered: StreamPart = { type: "buffered", length: [excessId, input, signature].join("").length };
    // The SDK reads a signature only from the delta that names the call.
    if (name || typeof signature !== "string") return [buffered];
    const providerMetadata = { [SIGNATURE_NAMESPACE]: { thoughtSignature: signature } };
    return [buffered, {
      type: "call-signature",
      id: (call.id || call.first_id) as string | undefined,
      providerMetadata,
    }];
  });
  return [{ type: "reasoning-fields", fields: delta }, ...callParts];
}
