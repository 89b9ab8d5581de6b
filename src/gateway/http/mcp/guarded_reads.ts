/** Passes reads of resources and prompts through `wrapToolCall` hooks, which they would otherwise bypass. */
import {
  type GetPromptResult,
  ProtocolError,
  ProtocolErrorCode,
  type ReadResourceResult,
} from "@modelcontextprotocol/server";
import type { JsonObject } from "../../../lib/json/parse.ts";
import { renderPart } from "../../../protocol/tool_content.ts";
import type { ToolCall } from "../../../sdk/types/messages.ts";
import type { ToolResult } from "../../../sdk/types/middleware.ts";
import { assertGuardsLoaded, composeWrapHooks, getHookLayers } from "../../middleware/chain.ts";
import { parseToolCall, parseToolResult } from "../../middleware/hook_schemas.ts";
import type { CallContext, Catalog } from "../../plugins/catalog.ts";

/** Converts between a result and the `content` that a hook gets or returns. */
export interface TextCodec<Result> {
  toText(result: Result): string;
  fromText(text: string, params: JsonObject): Result;
}

export const RESOURCE_CODEC: TextCodec<ReadResourceResult> = {
  toText: ({ contents }) => contents.map((resource) => renderPart({ type: "resource", resource })).join("\n"),
  fromText: (text, { uri }) => ({ contents: [{ uri: uri as string, text }] }),
};

export const PROMPT_CODEC: TextCodec<GetPromptResult> = {
  toText: ({ description, messages }) =>
    [...description ? [description] : [], ...messages.map(({ content }) => renderPart(content))].join("\n"),
  fromText: (text) => ({ messages: [{ role: "user", content: { type: "text", text } }] }),
};

/**
 * Resolves to the result of `sendRead` if the hooks return its text unchanged, and otherwise to only their text.
 * Rejects with a `ProtocolError` if they return an error, and with a `MiddlewareError` if one fails or has not loaded.
 */
export async function readWithGuards<Result>(
  catalog: Catalog,
  call: ToolCall,
  context: CallContext,
  codec: TextCodec<Result>,
  sendRead: (params: JsonObject, context: CallContext) => Promise<Result>,
): Promise<Result> {
  assertGuardsLoaded(catalog);
  const guards = getHookLayers(catalog, "wrapToolCall");
  if (guards.length === 0) return await sendRead(call.args, context);

  // By their text. A hook may call `next` several times.
  const results = new Map<string, Result>();
  const errors = new Map<string, ProtocolError>();
  async function readAsText({ name, args }: ToolCall, innerContext: CallContext): Promise<ToolResult> {
    if (name !== call.name) return { content: `Middleware cannot rename "${call.name}".`, isError: true };
    try {
      const result = await sendRead(args, innerContext);
      const content = codec.toText(result);
      results.set(content, result);
      return { content, isError: false };
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      errors.set(error.message, error);
      return { content: error.message, isError: true };
    }
  }
  const parsers = {
    parseInput: (value: unknown) => ({ id: call.id, ...parseToolCall(value) }),
    parseOutput: parseToolResult,
  };
  const { content, isError } = await composeWrapHooks(guards, parsers, readAsText)(call, context);
  if (isError) throw errors.get(content) ?? new ProtocolError(ProtocolErrorCode.InternalError, content);
  return results.get(content) ?? codec.fromText(content, call.args);
}
