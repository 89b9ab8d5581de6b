/** Measures messages against the limits of one hook call, and splits a longer list into batches. */
import { Buffer } from "node:buffer";
import { MIB } from "../../lib/units.ts";
import type { Message } from "../../sdk/types/messages.ts";

/** The most that one hook call receives. The rest of a frame is left for what the hook adds. */
export const MAX_BATCH_BYTES = 6 * MIB;
/** The most messages, tool calls and tools in a hook's result, which bounds the time that validation takes. */
export const MAX_HOOK_ITEMS = 20_000;
/** Each message and tool call counts as at least this size, so a batch stays below `MAX_HOOK_ITEMS`. */
const MIN_ITEM_BYTES = 400;

export const getJsonBytes = (value: unknown) => Buffer.byteLength(JSON.stringify(value));

/** What `message` counts toward `MAX_BATCH_BYTES`. */
export function getBatchBytes(message: Message, jsonBytes = getJsonBytes(message)): number {
  const callCount = message.type === "ai" ? message.tool_calls?.length ?? 0 : 0;
  return Math.max(jsonBytes, (1 + callCount) * MIN_ITEM_BYTES);
}

/** Returns at least one batch. Tool results stay with their call, unless they exceed a batch together. */
export function splitIntoBatches(messages: Message[], measure: (message: Message) => number): Message[][] {
  const batches: Message[][] = [];
  let [start, batchBytes, roundStart, roundBytes] = [0, 0, 0, 0];
  messages.forEach((message, index) => {
    if (message.type !== "tool") [roundStart, roundBytes] = [index, 0];
    const bytes = measure(message);
    while (batchBytes + bytes > MAX_BATCH_BYTES && index > start) {
      const end = roundStart > start ? roundStart : index;
      batches.push(messages.slice(start, end));
      [start, batchBytes] = [end, end === index ? 0 : roundBytes];
    }
    batchBytes += bytes;
    roundBytes += bytes;
  });
  return [...batches, messages.slice(start)];
}
