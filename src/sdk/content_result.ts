import type { JsonObject } from "../lib/json/parse.ts";
import type { ContentPart } from "./types/content.ts";

/** Marks the class, so that it is recognised when a plugin has its own copy. */
const BRAND = Symbol.for("bulkhead.content");

/**
 * What a tool's handler returns for text that is not JSON, images, audio or resources.
 * ```ts
 * import assert from "node:assert/strict";
 * import { testPlugin } from "bulkhead/testing";
 * const handler = () => new ContentResult([{ type: "text", text: "Two rows" }], { structuredContent: { count: 2 } });
 * const plugin = await testPlugin((host) => host.registerTool({ name: "a", description: "A", handler }));
 * assert.equal((await plugin.as("alice").tool("a")).content, "Two rows");
 * ```
 */
export class ContentResult {
  readonly [BRAND] = true;
  readonly content: ContentPart[];
  readonly structuredContent: JsonObject | undefined;
  readonly isError: boolean;

  constructor(content: ContentPart[], options: { structuredContent?: JsonObject; isError?: boolean } = {}) {
    this.content = content;
    this.structuredContent = options.structuredContent;
    this.isError = options.isError ?? false;
  }
}

export function isContentResult(value: unknown): value is ContentResult {
  return typeof value === "object" && value !== null && BRAND in value;
}
