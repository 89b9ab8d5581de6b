/** Normalizes a model's tool calls, so that they can be stored and sent back to the provider. */
import { exceedsMaxDepth, isObject, type JsonObject, MAX_JSON_DEPTH } from "../../lib/json/parse.ts";
import { truncateCodePoints } from "../../lib/text/length.ts";
import type { ToolCall } from "../../sdk/types/messages.ts";

/** The key for a prefix of arguments that were not a JSON object. It survives rewrites and restarts. */
const MALFORMED_KEY = "_malformed_arguments";
/** The name of a call that has none. */
export const UNNAMED_TOOL = "unnamed";
export const MAX_ID_LENGTH = 64;
/** Reserves depth for the objects that enclose the arguments in the input of a hook. */
const MAX_ARGUMENT_DEPTH = MAX_JSON_DEPTH - 8;

/** Empty `text` means `{}`, unless the reply was truncated before the arguments. */
export function parseArguments(text: string, isTruncated = false): JsonObject {
  if (text.trim() === "" && !isTruncated) return {};
  try {
    const value: unknown = JSON.parse(text);
    if (isObject(value) && !exceedsMaxDepth(value, MAX_ARGUMENT_DEPTH)) return value;
  } catch {
    // Marked below, like any other value that is not an object.
  }
  return { [MALFORMED_KEY]: truncateCodePoints(text, 200) };
}

export function isMalformed(call: ToolCall): boolean {
  return Object.hasOwn(call.args, MALFORMED_KEY);
}

/** Nine letters and digits, the only format that every provider accepts. */
export function createCallId(): string {
  return crypto.randomUUID().slice(-9);
}

/** Returns `id`, or a new one if it is empty, too long or already used, and adds it to `usedIds`. */
export function reserveCallId(id: string, usedIds: Set<string>): string {
  while (id === "" || id.length > MAX_ID_LENGTH || usedIds.has(id)) id = createCallId();
  usedIds.add(id);
  return id;
}
