/** Finds the methods of a middleware or a backend. A misspelled one is an error, since it would never be called. */
import { assertCondition } from "../../lib/errors.ts";
import { isClassInstance, listKeys, suggestKey } from "../../lib/json/known_keys.ts";
import { isObject, type JsonObject } from "../../lib/json/parse.ts";
import { quoteValue } from "../../lib/text/escape.ts";
import { findSimilarName, normalizeName } from "../../lib/text/suggest.ts";
import { FILE_OPERATIONS } from "../../sdk/types/backend.ts";
import { HOOKS } from "../../sdk/types/middleware.ts";

/** Normalised names in the style of a hook of any framework, such as `onToolCall` or `pre_tool_use`. */
const HOOK_LIKE_NAME =
  /^a?(before|after|around|wrap|pre|post|on|intercept|modify)(agent|model|llm|tool|call$|run$)/;

/**
 * Returns the `methodNames` that `object` implements. Its other keys are its own state and helpers if it is a class
 * instance or they start with `_`, unless `isMisspelled` returns true for them.
 */
function listMethods(
  object: JsonObject,
  methodNames: readonly string[],
  subject: string,
  isMisspelled: (key: string) => boolean,
): string[] {
  for (const key of listKeys(object)) {
    if (methodNames.includes(key)) {
      assertCondition(
        object[key] == null || typeof object[key] === "function",
        `"${key}" in ${subject} must be a function`,
      );
    } else if (key !== "name" && (isMisspelled(key) || !(isClassInstance(object) || key.startsWith("_")))) {
      throw new TypeError(`Unknown key "${key}" in ${subject}; ${suggestKey(key, methodNames)}`, {
        cause: "keep state and helpers in a closure or in #private members of a class",
      });
    }
  }
  return methodNames.filter((name) => typeof object[name] === "function");
}

/** Returns the hooks of `middleware`. Throws if any of its members could be a hook that would never run. */
export function listHooks(middleware: unknown): string[] {
  if (!isObject(middleware)) return [];
  const subject = `middleware ${quoteValue(middleware.name)}`;
  const staticHook = isClassInstance(middleware) &&
    listKeys(middleware.constructor).find((key) => findSimilarName(key, HOOKS, 2));
  assertCondition(!staticHook, `"${staticHook}" in ${subject} must not be static`);
  return listMethods(middleware, HOOKS, subject, (key) => {
    // A field such as `beforeModelCount` is state. Only a function can be a misnamed hook.
    const isSimilar = findSimilarName(key, HOOKS, 3) ||
      (!key.startsWith("_") && HOOK_LIKE_NAME.test(normalizeName(key)));
    return Boolean(isSimilar) && typeof middleware[key] === "function";
  });
}

/** Returns the file operations of `backend`. Throws if a method is a misspelling of one that it lacks. */
export function listFileOperations(backend: unknown, prefix: unknown): string[] {
  if (!isObject(backend)) return [];
  const missingOperations = FILE_OPERATIONS.filter((name) => backend[name] === undefined);
  const isMisspelled = (key: string) =>
    !key.startsWith("_") && findSimilarName(key, missingOperations, 1) !== undefined &&
    typeof backend[key] === "function";
  return listMethods(backend, FILE_OPERATIONS, `the backend of ${quoteValue(prefix)}`, isMisspelled);
}
