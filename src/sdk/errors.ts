/** Marks the two errors, so that they are recognised when a plugin has its own copy of these classes. */
const KIND = Symbol.for("bulkhead.error");

/**
 * The caller's input is wrong. The caller gets a fixed message; this one stays private.
 * ```ts
 * import assert from "node:assert/strict";
 * import { testPlugin } from "bulkhead/testing";
 * const handler = () => Promise.reject(new InvalidInput("text is required"));
 * const plugin = await testPlugin((host) => host.registerTool({ name: "a", description: "A", handler }));
 * assert.doesNotMatch((await plugin.as("alice").tool("a")).content, /text is required/);
 * ```
 */
export class InvalidInput extends Error {
  override name = "InvalidInput";
  readonly [KIND] = "invalid_input";
}

/**
 * A failure whose message is shown to the caller: as the 422 `detail`, or as the tool's error.
 * ```ts
 * import assert from "node:assert/strict";
 * import { testPlugin } from "bulkhead/testing";
 * const handler = () => Promise.reject(new PublicError("The list is full."));
 * const plugin = await testPlugin((host) => host.registerTool({ name: "a", description: "A", handler }));
 * assert.match((await plugin.as("alice").tool("a")).content, /The list is full/);
 * ```
 */
export class PublicError extends Error {
  override name = "PublicError";
  readonly [KIND] = "public";
}

/** Returns the kind of an `InvalidInput` or a `PublicError`, and otherwise `undefined`. */
export function getErrorKind(thrown: unknown): "invalid_input" | "public" | undefined {
  return thrown instanceof Error ? (thrown as Partial<InvalidInput | PublicError>)[KIND] : undefined;
}
