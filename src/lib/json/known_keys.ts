/** Rejects unknown keys without a schema library, since an ignored key can be a misspelled safety option. */
import { findSimilarName } from "../text/suggest.ts";
import type { JsonObject } from "./parse.ts";

/** Returns a hint for the unknown `key`: a similar key, or else all of `knownKeys`. */
export function suggestKey(
  key: string,
  knownKeys: readonly string[],
  aliases: Record<string, string> = {},
): string {
  const similar = findSimilarName(key, [...knownKeys, ...Object.keys(aliases)], 2);
  if (similar) return `did you mean "${Object.hasOwn(aliases, similar) ? aliases[similar] : similar}"?`;
  return knownKeys.length > 0 ? `the keys are ${knownKeys.join(", ")}` : "no key is allowed";
}

/** Returns the string keys of `object` and its prototypes, which include the methods and getters of a class. */
export function listKeys(object: object | null): string[] {
  if (object === null || object === Object.prototype || object === Function.prototype) return [];
  const ownKeys = Object.getOwnPropertyNames(object).filter((key) => key !== "constructor");
  return [...ownKeys, ...listKeys(Object.getPrototypeOf(object))];
}

export const isClassInstance = (object: JsonObject): boolean =>
  typeof object.constructor === "function" && object.constructor !== Object;

/**
 * Throws if `object` has a key outside `knownKeys`. `subject` names the object in the error, and `aliases` maps
 * alternative names to known keys. The helper methods of a class are allowed.
 */
export function assertKnownKeys(
  object: JsonObject,
  knownKeys: readonly string[],
  subject: string,
  aliases: Record<string, string> = {},
): void {
  const isHelperMethod = (key: string) =>
    isClassInstance(object) && typeof object[key] === "function" &&
    !findSimilarName(key, [...knownKeys, ...Object.keys(aliases)], 0);
  const unknownKey = listKeys(object).find((key) => !knownKeys.includes(key) && !isHelperMethod(key));
  if (unknownKey === undefined) return;
  throw new TypeError(
    `Unknown key "${unknownKey}" in ${subject}; ${suggestKey(unknownKey, knownKeys, aliases)}`,
  );
}
