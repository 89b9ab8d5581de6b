/** Reads the fields of a provider's events. The SDK validates the values that are passed on to it. */
import { isObject, type JsonObject, toNumber } from "../../lib/json/parse.ts";

/** An absent or null field is empty. Any other type throws, because ignoring it would lose part of the reply. */
export function readObject(value: unknown): JsonObject {
  const object = value ?? {};
  if (isObject(object)) return object;
  throw new TypeError(`Expected an object in a model event, received ${typeof value}.`);
}

export function readObjectArray(value: unknown): JsonObject[] {
  const array = value ?? [];
  if (Array.isArray(array)) return array.map(readObject);
  throw new TypeError(`Expected an array in a model event, received ${typeof value}.`);
}

/** Gemini wraps an error in an array. */
export function readBody(value: unknown): JsonObject {
  return readObject(Array.isArray(value) && value.length === 1 ? value[0] : value);
}

/** OpenRouter's `message` is generic: `metadata` has the upstream provider's error, or the moderation reasons. */
function appendMetadata({ message, metadata }: JsonObject): unknown {
  const reason = isObject(metadata) && (metadata.raw ?? metadata.reasons);
  if (!reason || typeof message !== "string") return message;
  return `${message}: ${typeof reason === "string" ? reason : JSON.stringify(reason)}`;
}

/** Returns the error in an event or a response body. Some servers send it as a string, and some unwrapped. */
export function getProviderError(body: JsonObject) {
  const { error, message, choices } = body;
  if (!error && (typeof message !== "string" || choices)) return;
  const fields = isObject(error) ? error : error ? { message: error } : body;
  const statusCode = toNumber(fields.statusCode) || toNumber(fields.code) || undefined;
  return { message: appendMetadata(fields), type: fields.type, code: fields.code, statusCode };
}
