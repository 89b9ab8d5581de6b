/**
 * Lower case, with the Greek final sigma replaced by σ so that a substring still matches.
 * ```ts
 * import assert from "node:assert/strict";
 * assert.ok(foldCase("ΟΔΟΣΤΡΩΜΑ").includes(foldCase("οδος")));
 * ```
 */
export function foldCase(text: string): string {
  return text.toLowerCase().replaceAll("ς", "σ");
}

/** `maxSteps` gives `max_steps`. */
export function toSnakeCase(name: string): string {
  return name.replace(/[A-Z]/g, "_$&").toLowerCase();
}
