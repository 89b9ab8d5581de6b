import { isDeepStrictEqual } from "node:util";
import type { JsonObject } from "../../lib/json/parse.ts";
import type { ToolResult } from "../../sdk/types/middleware.ts";
import { parseToolResult } from "../middleware/hook_schemas.ts";
import type { FullToolResult } from "../../protocol/tool_content.ts";

/**
 * The results of one call's tool, while `wrapToolCall` hooks run. `parts`, `structuredContent` and the whole text
 * repeat `content`, so they are kept only with a result that no hook has changed. Otherwise they would bypass a hook
 * that redacts `content`.
 */
export class GuardedResults {
  /** Maps what the hooks got to its whole text. A hook may call `next` several times. */
  readonly #wholeTexts = new Map<ToolResult, string | undefined>();

  /** Returns what the hooks get of `result`. */
  addToolResult({ wholeText, ...result }: FullToolResult): ToolResult {
    if (wholeText || result.parts || result.structuredContent) this.#wholeTexts.set(result, wholeText);
    return result;
  }

  parseHookResult(value: unknown): ToolResult {
    const parsed = parseToolResult(value);
    const { parts, structuredContent } = value as JsonObject;
    const isUnchanged = (original: ToolResult) =>
      original.content === parsed.content && original.isError === parsed.isError &&
      isDeepStrictEqual([original.parts, original.structuredContent], [parts, structuredContent]);
    return this.#wholeTexts.keys().find(isUnchanged) ?? parsed;
  }

  restoreWholeText(result: ToolResult): FullToolResult {
    const wholeText = this.#wholeTexts.get(result);
    return wholeText ? { ...result, wholeText } : result;
  }
}
