/** A server whose model has a small context window, for the tests of compaction. */
import { startModel } from "./model.ts";
import { getFixturePath, startBulkhead } from "./server.ts";

export const createContextEntry = (config = {}) => ({
  name: "context",
  use: getFixturePath("agent/context.ts"),
  config,
  permissions: { agent: ["middleware"] },
});

export const isSummaryRequest = ({ body }) =>
  JSON.stringify(body.messages[0]).includes("Summarize the conversation");

/**
 * The mock refuses a request of more than `limitTokens`, at 4 bytes each. Otherwise it answers a summary request with
 * `summaryReply`, and any other with the next of `replies` or "Done".
 */
export async function startLimitedServer(
  { limitTokens = 8000, settings = {}, pluginConfig = {}, config = {} } = {},
) {
  const model = startModel({ max_retries: 0, ...settings });
  const server = await startBulkhead({
    config: { model: model.config, plugins: [createContextEntry(pluginConfig)], ...config },
  });
  const setup = {
    model,
    server,
    alice: server.as("alice"),
    replies: [],
    summaryReply: "THE SUMMARY",
    overflowCount: 0,
    getLastPrompt: () => JSON.stringify(model.requests.at(-1).body.messages),
    async [Symbol.asyncDispose]() {
      await server[Symbol.asyncDispose]();
      await model[Symbol.asyncDispose]();
    },
  };
  model.otherwise = (request) => {
    if (JSON.stringify(request.body).length > 4 * limitTokens) {
      setup.overflowCount++;
      return { status: 400, error: `This model's maximum context length is ${limitTokens} tokens.` };
    }
    const reply = isSummaryRequest(request) ? setup.summaryReply : setup.replies.shift() ?? "Done";
    return typeof reply === "function" ? reply(request) : reply;
  };
  return setup;
}
