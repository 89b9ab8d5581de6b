/** The Messages API, for a model whose thinking blocks are bound to everything that precedes them. */
import { createHash } from "node:crypto";
import { createAnthropicStream } from "../model.ts";
import { hasTopLevelComposition, hasUnsupportedProperty } from "./schemas.ts";

function signPrefix({ system, tools }, messages) {
  const prefix = JSON.stringify(
    [system, tools, messages],
    (key, value) => key === "cache_control" ? undefined : value,
  );
  return createHash("sha256").update(prefix).digest("base64");
}

function findRefusal(body) {
  const toolIndex = (body.tools ?? []).findIndex(({ input_schema }) =>
    hasTopLevelComposition(input_schema) || hasUnsupportedProperty(input_schema)
  );
  if (toolIndex >= 0) return `tools.${toolIndex}.custom.input_schema: JSON schema is invalid.`;
  if (JSON.stringify(body).split('"cache_control"').length > 5) {
    return "A maximum of 4 blocks with cache_control may be provided.";
  }
  for (const [index, { content }] of body.messages.entries()) {
    for (const block of content) {
      if (block.type === "text" && !block.text.trim()) {
        return "text content blocks must contain non-whitespace text";
      }
      if (block.type === "thinking" && block.signature !== signPrefix(body, body.messages.slice(0, index))) {
        return `messages.${index}: The block is bound to a different conversation`;
      }
      const hasResult = body.messages[index + 1]?.content.some(({ tool_use_id }) => tool_use_id === block.id);
      if (block.type === "tool_use" && !hasResult) {
        return "tool_use ids were found without tool_result blocks";
      }
    }
  }
}

function createEvents({ deltas, calls }, body) {
  const blocks = [
    [{ type: "thinking", thinking: "" }, [
      { type: "thinking_delta", thinking: "THOUGHT" },
      { type: "signature_delta", signature: signPrefix(body, body.messages) },
    ]],
    ...deltas.length > 0
      ? [[{ type: "text", text: "" }, deltas.map((text) => ({ type: "text_delta", text }))]]
      : [],
    ...calls.map(({ id, name, args }) => [
      { type: "tool_use", id, name, input: {} },
      [{ type: "input_json_delta", partial_json: JSON.stringify(args) }],
    ]),
  ];
  const [start, ...events] = createAnthropicStream(blocks, calls.length > 0 ? "tool_use" : "end_turn");
  const cachedTokens = JSON.stringify(body).includes('"cache_control"') ? 60 : 0;
  start.message.usage = {
    input_tokens: 100 - cachedTokens,
    cache_read_input_tokens: cachedTokens,
    output_tokens: 1,
  };
  events.at(-2).usage = { output_tokens: 20 };
  return [start, { type: "ping" }, ...events];
}

export const ANTHROPIC = {
  model: "claude-sonnet-5-5",
  keyHeader: "x-api-key",
  path: "/messages",
  createErrorBody: (_status, message) => ({
    type: "error",
    error: { type: "invalid_request_error", message },
  }),
  findRefusal,
  createEvents,
};
