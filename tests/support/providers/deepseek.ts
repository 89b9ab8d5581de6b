/** Chat Completions, as DeepSeek V4 serves it. */
import { createOpenAiChunk, createProviderEvents } from "../model.ts";
import { findFunctionRefusal } from "./schemas.ts";

function findRefusal({ tools = [], messages }) {
  if (messages.some((message) => message.role === "assistant" && message.reasoning_content === undefined)) {
    return "The `reasoning_content` in the thinking mode must be passed back to the API.";
  }
  return findFunctionRefusal(tools.map((tool) => tool.function));
}

function createEvents({ deltas, calls }, { stream_options }) {
  const events = [...createProviderEvents("openai-compatible", {
    deltas,
    reasoning: "THOUGHT",
    calls: calls.map((call) => ({ ...call, json: JSON.stringify(call.args) })),
  })];
  const usage = { prompt_tokens: 100, prompt_cache_hit_tokens: 60, completion_tokens: 20 };
  if (stream_options?.include_usage) events.splice(-1, 0, { ...createOpenAiChunk({}), choices: [], usage });
  // An event with empty data.
  return events.toSpliced(1, 0, "");
}

export const DEEPSEEK = {
  model: "deepseek-v4-pro",
  keyHeader: "authorization",
  path: "/chat/completions",
  createErrorBody: (_status, message) => ({ error: { message, type: "invalid_request_error" } }),
  findRefusal,
  createEvents,
};
