/** Anthropic's Messages API. The SDK rejects the event, block and delta types that Anthropic may add at any time. */
import { createAnthropic } from "@ai-sdk/anthropic";
import type { JSONValue } from "@ai-sdk/provider";
import { type JsonObject, toNumber } from "../../../lib/json/parse.ts";
import { getProviderError, readObject, readObjectArray } from "../event_fields.ts";
import { splitOptions } from "../options.ts";
import type { CallOptions, Provider } from "../provider.ts";
import { pickTokenCounts } from "../usage.ts";

interface OpenBlock {
  start: JsonObject;
  hasInputDelta?: boolean;
  hasUnknownDelta?: boolean;
}

const BLOCK_TYPES = new Set<unknown>(["text", "thinking", "redacted_thinking", "tool_use"]);
const MAX_OPEN_BLOCKS = 1024;
/** Replaces arguments that may have been lost. It is not JSON, so the call is not run. */
const MISSING_INPUT = "(not received)";

/** The HTTP status that corresponds to each type of error event. */
const ERROR_STATUSES = new Map<unknown, number>([
  ["invalid_request_error", 400],
  ["authentication_error", 401],
  ["billing_error", 402],
  ["permission_error", 403],
  ["not_found_error", 404],
  ["request_too_large", 413],
  ["rate_limit_error", 429],
  ["overloaded_error", 529],
]);
const TEXT_KEY_BY_DELTA_TYPE = new Map<unknown, string>([["text_delta", "text"], [
  "thinking_delta",
  "thinking",
]]);

const createDelta = (index: number, delta: JsonObject) => ({ type: "content_block_delta", index, delta });

async function* normalizeEvents(events: AsyncIterable<JsonObject>): AsyncGenerator<JsonObject> {
  const openBlocks = new Map<number, OpenBlock>();

  function* startBlock(index: number, start: JsonObject): Generator<JsonObject> {
    if (start.type === "tool_use" && start.id && openBlocks.get(index)?.start.id === start.id) return;
    yield* stopBlock(index, false);
    const { type = null, text, thinking, signature } = start;
    openBlocks.set(index, { start: BLOCK_TYPES.has(type) ? start : {} });
    if (openBlocks.size > MAX_OPEN_BLOCKS) throw new Error(`Over ${MAX_OPEN_BLOCKS} open content blocks.`);
    if (!BLOCK_TYPES.has(type)) return;
    const block = {
      type,
      id: start.id ?? "",
      name: start.name ?? "",
      data: start.data ?? "",
      text: "",
      thinking: "",
    };
    // Other callers are Anthropic's server tools, and none is offered.
    const caller = readObject(start.caller).type === "direct" && { caller: { type: "direct" } };
    yield { type: "content_block_start", index, content_block: { ...block, ...caller } };
    // The SDK ignores a block's initial content.
    if (text) yield createDelta(index, { type: "text_delta", text });
    if (thinking) yield* extendBlock(index, { type: "thinking_delta", thinking });
    if (signature) yield* extendBlock(index, { type: "signature_delta", signature });
  }

  function* extendBlock(index: number, delta: JsonObject): Generator<JsonObject> {
    // Some servers send text without starting a block.
    const block = openBlocks.get(index) ?? { start: { type: "text" } };
    if (!block.start.type) return;
    if (delta.type === "text_delta") yield createDelta(index, { ...delta, text: delta.text ?? "" });
    else if (delta.type === "thinking_delta" || delta.type === "signature_delta") {
      if (block.start.type === "thinking") {
        yield createDelta(index, { thinking: "", signature: "", ...delta });
      }
    } else if (delta.type === "input_json_delta") {
      if (block.start.type !== "tool_use") {
        throw new Error(`Block ${index} has arguments but is not a tool call.`);
      }
      if (!delta.partial_json) return;
      block.hasInputDelta = true;
      yield createDelta(index, delta);
    } else block.hasUnknownDelta = true;
  }

  function* stopBlock(index: number, hasStopEvent: boolean): Generator<JsonObject> {
    const block = openBlocks.get(index);
    openBlocks.delete(index);
    if (!block?.start.type) return;
    if (block.start.type === "tool_use" && !block.hasInputDelta) {
      const initialInput = JSON.stringify(block.start.input ?? {});
      const emptyInput = hasStopEvent && !block.hasUnknownDelta ? "" : MISSING_INPUT;
      const input = initialInput === "{}" ? emptyInput : initialInput;
      yield createDelta(index, { type: "input_json_delta", partial_json: input });
    }
    yield { type: "content_block_stop", index };
  }

  let stopReason = null;
  const usage = { input_tokens: 0, output_tokens: 0 };
  let hasStarted = false;
  for await (const event of events) {
    const { type = "error" } = event;
    const index = toNumber(event.index ?? 0);
    const error = type === "error" && getProviderError(event);
    if (error) throw { ...error, statusCode: ERROR_STATUSES.get(error.type) ?? error.statusCode ?? 500 };
    // The counts are cumulative.
    Object.assign(
      usage,
      pickTokenCounts(type === "message_start" ? readObject(event.message).usage : event.usage),
    );
    if (type === "message_start") {
      const { id = null, stop_reason, content } = readObject(event.message);
      yield { type, message: { id, usage: { input_tokens: 0 } } };
      if (hasStarted) continue;
      hasStarted = true;
      stopReason = stop_reason ?? null;
      for (const [index, start] of readObjectArray(content).entries()) {
        yield* startBlock(index, start);
        yield* stopBlock(index, true);
      }
    } else if (type === "content_block_start") yield* startBlock(index, readObject(event.content_block));
    else if (type === "content_block_delta") yield* extendBlock(index, readObject(event.delta));
    else if (type === "content_block_stop") yield* stopBlock(index, true);
    else if (type === "message_delta") stopReason = readObject(event.delta).stop_reason ?? stopReason;
    else if (type === "message_stop") {
      for (const index of openBlocks.keys()) yield* stopBlock(index, false);
      yield { type: "message_delta", delta: { stop_reason: stopReason }, usage };
      yield { type };
      return;
    }
  }
  throw new Error('The stream ended without a "message_stop" event.');
}

/**
 * Sets a cache breakpoint after the instructions, which all threads of an agent share, and at the end. A third, at the
 * end of the previous request, is needed because Anthropic looks back only 20 blocks from a breakpoint.
 */
function addCacheBreakpoints(prompt: CallOptions["prompt"], cacheControl: JSONValue): CallOptions["prompt"] {
  const previousEnd = prompt.findLastIndex(({ role }) => role === "assistant") - 1;
  const end = prompt.findLastIndex(({ role }) => role !== "assistant");
  return prompt.map((turn, index) =>
    turn.role === "system" || index === previousEnd || index === end
      ? { ...turn, providerOptions: { anthropic: { cacheControl } } }
      : turn
  );
}

export const provider: Provider = {
  // An undefined key would make the SDK read ANTHROPIC_API_KEY.
  createLanguageModel: ({ name, baseUrl, apiKey = "" }, fetch) =>
    createAnthropic({ baseURL: baseUrl, apiKey, fetch }).languageModel(name),
  configureCall(call, { options }) {
    const { common, specific } = splitOptions(options);
    const { reasoningEffort, cacheControl = { type: "ephemeral" }, ...anthropic } = specific;
    return {
      ...call,
      ...common,
      prompt: cacheControl ? addCacheBreakpoints(call.prompt, cacheControl) : call.prompt,
      reasoning: reasoningEffort as CallOptions["reasoning"],
      providerOptions: { anthropic },
    };
  },
  selectBlocks: ({ blocks }) => blocks.filter(({ providerOptions }) => providerOptions?.anthropic),
  normalizeEvents,
  findTextDelta({ index, delta }) {
    const fields = readObject(delta);
    const key = TEXT_KEY_BY_DELTA_TYPE.get(fields.type);
    return key ? { blockId: index, fields, key } : undefined;
  },
};
