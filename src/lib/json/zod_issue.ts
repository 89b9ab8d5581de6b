/** Turns a zod issue into a path and a message. Neither quotes the input's values, which may be secrets. */
import * as z from "zod";
import { findClosestName } from "../text/suggest.ts";

/** `z.strictObject`, whose message for an unknown key suggests a known one. */
export function createStrictObject<Shape extends z.ZodRawShape>(shape: Shape, typeMessage: string) {
  const knownKeys = Object.keys(shape);
  return z.strictObject(shape, {
    error(issue) {
      if (issue.code !== "unrecognized_keys") return typeMessage;
      // In the YAML `{ api_key:secret }`, which lacks a space, the key contains the value.
      const key = issue.keys[0]!.split(/[:= ]/)[0]!.slice(0, 64);
      const nearest = findClosestName(key, knownKeys);
      const hint = nearest === key
        ? "write a colon and a space after it"
        : nearest
        ? `did you mean "${nearest}"?`
        : `${z.core.toDotPath(issue.path ?? []) || "this level"} takes ${knownKeys.join(", ")}`;
      return `unknown key ${JSON.stringify(key)}; ${hint}`;
    },
  });
}

/**
 * Formats the first issue, as in `server.port must be a number`. An unknown key takes precedence, because a
 * misspelt key is also reported as a missing one. `prefix` is the path of the parsed value in its document, and
 * `rootName` is the subject when the path is empty.
 */
export function formatSchemaIssue(
  { issues }: z.ZodError,
  rootName: string,
  prefix: readonly PropertyKey[] = [],
): { path: PropertyKey[]; message: string } {
  const issue = issues.find(({ code }) => code === "unrecognized_keys") ?? issues[0]!;
  const path = [...prefix, ...issue.path];
  if (issue.code === "unrecognized_keys") return { path: [...path, issue.keys[0]!], message: issue.message };
  // zod's default messages are capitalized sentences; custom ones are predicates.
  const separator = /^[A-Z]/.test(issue.message) ? ": " : " ";
  // `toDotPath` would put a lone key such as `--port` in brackets.
  const subject = path.length === 1 && typeof path[0] === "string" ? path[0] : z.core.toDotPath(path);
  return { path, message: (subject || rootName) + separator + issue.message };
}
