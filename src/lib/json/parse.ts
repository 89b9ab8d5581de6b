/** The nesting limit of arrays and objects in untrusted JSON. */
export const MAX_JSON_DEPTH = 256;

/**
 * ```ts
 * const payload: JsonObject = { text: "milk", tags: ["shopping"] };
 * ```
 */
export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** `Number(value)`, but `NaN` for an array or an object, whose conversion throws if it has a key `toString`. */
export function toNumber(value: unknown): number {
  return typeof value === "object" && value !== null ? NaN : Number(value);
}

/** Whether arrays and objects nest more than `maxDepth` deep. A cycle does. */
export function exceedsMaxDepth(value: unknown, maxDepth = MAX_JSON_DEPTH): boolean {
  if (typeof value !== "object" || value === null) return false;
  if (maxDepth === 0) return true;
  if (Array.isArray(value)) return value.some((child) => exceedsMaxDepth(child, maxDepth - 1));
  for (const key in value) if (exceedsMaxDepth((value as JsonObject)[key], maxDepth - 1)) return true;
  return false;
}

export const TOO_DEEP_MESSAGE = `JSON is nested more than ${MAX_JSON_DEPTH} levels deep.`;

const decoder = new TextDecoder();
const strictDecoder = new TextDecoder("utf-8", { fatal: true });

/** Throws unless the bytes are UTF-8. The strict decoder is ten times slower, so it runs only if U+FFFD occurs. */
export function decodeUtf8(bytes: Uint8Array): string {
  const text = decoder.decode(bytes);
  return text.includes("\ufffd") ? strictDecoder.decode(bytes) : text;
}

/** Parses untrusted UTF-8 JSON. Throws a `RangeError` if it nests too deep, and another error if it is not JSON. */
export function parseJson(input: Uint8Array | string): unknown {
  const value: unknown = JSON.parse(typeof input === "string" ? input : decodeUtf8(input));
  if (input.length > 2 * MAX_JSON_DEPTH && exceedsMaxDepth(value)) throw new RangeError(TOO_DEEP_MESSAGE);
  return value;
}
