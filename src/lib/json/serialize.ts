/** `JSON.stringify` that refuses the values which it would silently change or drop. */
import { truncateCodePoints } from "../text/length.ts";

/** Deep enough that only a cycle reaches it in practice, and shallow enough for the stack. */
const MAX_DEPTH = 2048;
const MAX_PATH_LENGTH = 200;
/** Their content is internal, so they are refused even when they have enumerable properties. */
const OPAQUE_CLASSES = [Error, Map, Set, Promise, RegExp];

export class NotJsonError extends TypeError {}

interface InvalidValue {
  description: string;
  /** Innermost key first. */
  reversedPath: string[];
}

const describeValue = (description: string): InvalidValue => ({ description, reversedPath: [] });
const describeType = (type: string) => describeValue(`a value of type ${type}`);
const getTypeTag = (value: object) => Object.prototype.toString.call(value).slice(8, -1);

function findInvalidValue(value: unknown, depth: number): InvalidValue | undefined {
  switch (typeof value) {
    case "string":
    case "boolean":
    case "undefined":
      return undefined;
    case "number":
      return Number.isFinite(value) ? undefined : describeValue(`the number ${value}`);
    case "object":
      return value === null ? undefined : findInvalidMember(value, depth);
    case "bigint":
      return "toJSON" in BigInt.prototype ? undefined : describeType("BigInt");
    default:
      return describeType(typeof value);
  }
}

function findInvalidMember(value: object, depth: number): InvalidValue | undefined {
  if (depth > MAX_DEPTH) {
    return describeValue(`a circular reference, or nested over ${MAX_DEPTH} levels deep`);
  }
  const isArray = Array.isArray(value);
  const isInstance = !isArray && Object.getPrototypeOf(value) !== Object.prototype;
  // Before `toJSON`, with which a Buffer becomes a list of numbers.
  if (isInstance && ArrayBuffer.isView(value)) return describeType(value.constructor.name);
  const { toJSON } = value as { toJSON?: unknown };
  if (typeof toJSON === "function") {
    if (value instanceof Date) return Number.isNaN(+value) ? describeValue("an invalid Date") : undefined;
    const converted: unknown = toJSON.call(value);
    if (converted !== value) return findInvalidValue(converted, depth + 1);
  }
  if (isArray) {
    for (let index = 0; index < value.length; index++) {
      const invalid = findInvalidValue(value[index], depth + 1);
      if (invalid) return appendKey(invalid, String(index));
    }
    return undefined;
  }
  if (isInstance) {
    if (value instanceof Number || value instanceof String || value instanceof Boolean) {
      return findInvalidValue(value.valueOf(), depth);
    }
    const tag = getTypeTag(value);
    const isOpaque = OPAQUE_CLASSES.some((type) => value instanceof type);
    if (isOpaque || (tag !== "Object" && Object.keys(value).length === 0)) return describeType(tag);
  }
  // V8 optimizes this exact pattern, which is much faster than a loop over `Object.keys`.
  for (const key in value) {
    if (!Object.prototype.hasOwnProperty.call(value, key)) continue;
    const child = (value as Record<string, unknown>)[key];
    // A function in a field of a class instance is a method, not data.
    if (isInstance && typeof child === "function") continue;
    const invalid = findInvalidValue(child, depth + 1);
    if (invalid) return appendKey(invalid, key);
  }
}

function appendKey(invalid: InvalidValue, key: string): InvalidValue {
  invalid.reversedPath.push(key);
  return invalid;
}

/** Returns `value` as JSON, or throws a `NotJsonError` with the type and the path, which starts at `rootName`. */
export function serializeJson(value: unknown, rootName: string): string {
  const invalid = findInvalidValue(value, 0);
  const json: string | undefined = invalid ? undefined : JSON.stringify(value);
  if (json !== undefined) return json;
  const { description, reversedPath } = invalid ?? describeType("undefined");
  const path = truncateCodePoints([rootName, ...reversedPath.reverse()].join("."), MAX_PATH_LENGTH);
  throw new NotJsonError(
    `${path} is ${description}, which JSON cannot represent. Convert it to plain objects, arrays, strings or finite numbers.`,
  );
}
