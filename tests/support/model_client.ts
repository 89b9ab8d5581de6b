/** Calls a mock model through the gateway's model client, without a server. */
import { createModelClient } from "../../src/gateway/models/model_client.ts";
import { API_KEY } from "./model.ts";

export const HELLO = { id: "h", type: "human", content: "Hello" };
export const TOOLS = ["ls", "weather"].map((name) => ({
  name,
  description: "d",
  inputSchema: { type: "object" },
}));

export function createTestClient({ provider, base_url }, settings = {}, clock = undefined) {
  const defaults = {
    name: "mock",
    apiKey: API_KEY,
    timeoutSeconds: 60,
    maxRetries: 2,
    configPath: "model",
    options: {},
  };
  const model = createModelClient({ provider, baseUrl: base_url, ...defaults, ...settings }, clock);
  return ({ messages = [HELLO], ...completion } = {}) =>
    model({
      request: { instructions: "", messages, tools: TOOLS },
      signal: new AbortController().signal,
      getReasoning: () => undefined,
      ...completion,
    });
}

/** The conversation after `reply`, with a result for each of its calls. */
export const createFollowUp = ({ content, calls, reasoning }) => ({
  messages: [
    HELLO,
    { id: "a", type: "ai", content, tool_calls: calls },
    ...calls.map(({ id, name }) => ({
      id,
      type: "tool",
      tool_call_id: id,
      name,
      content: "ok",
      is_error: false,
    })),
  ],
  getReasoning: () => reasoning,
});
