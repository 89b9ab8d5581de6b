import assert from "node:assert/strict";
import { startLimitedServer } from "../support/context.ts";
import { answerApproval, createToolCallReply, runThread, startRun } from "../support/threads.ts";

const SEARCH = "search_available_tools";
let setup;

Deno.test.beforeAll(async () => {
  setup = await startLimitedServer({
    settings: { context_tokens: 8000 },
    pluginConfig: { middleware: ["seed", "refuseSearch"], toolCount: 200 },
    config: { agents: { weather: { tool_groups: ["weather"] }, items: { tool_groups: ["extensions"] } } },
  });
});
Deno.test.beforeEach(() => setup.model.script());
Deno.test.afterAll(() => setup[Symbol.asyncDispose]());

async function searchTools(query, agent = undefined) {
  setup.replies = [createToolCallReply(SEARCH, { query })];
  const { threadId } = await runThread(setup.alice, { message: "Find", agent });
  const { tools, results } = setup.model.requests.at(-1);
  return { threadId, tools, result: results[0] };
}

Deno.test("with hundreds of tools, a request has only the file tools and the search tool", async () => {
  await runThread(setup.alice, "hello");
  const expected = ["ls", "read_file", "write_file", "edit_file", "delete", "glob", "grep", SEARCH];
  assert.deepEqual(setup.model.requests[0].tools, expected);
});

Deno.test("an agent with few tools has no search tool", async () => {
  const { tools, result } = await searchTools("weather", "weather");
  assert.deepEqual([tools, result], [["get_forecast"], `Unknown tool "${SEARCH}".`]);
});

Deno.test("a search finds a tool by keyword, in Chinese, and by name", async () => {
  for (const query of ["weather forecasts", "明天的天气", "get_forecast"]) {
    assert.deepEqual((await searchTools(query)).tools.slice(8), ["get_forecast"]);
  }
});

Deno.test("a loaded tool stays loaded in later runs, also after a summary", async () => {
  const { threadId } = await searchTools("weather");
  await runThread(setup.alice, "seed 100 500", threadId);
  await runThread(setup.alice, "hello", threadId);
  assert.doesNotMatch(setup.getLastPrompt(), /get_forecast/);
  assert.deepEqual(setup.model.requests.at(-1).tools.slice(8), ["get_forecast"]);
});

Deno.test("a search does not find a tool outside the agent's groups", async () => {
  assert.match((await searchTools("weather", "items")).result, /^None of the 20\d tools matches/);
});

Deno.test("a search does not find a tool that a hook removed", async () => {
  assert.doesNotMatch((await searchTools("item_7")).result, /item_7:/);
});

Deno.test("wrapToolCall can refuse a search", async () => {
  assert.equal((await searchTools("payroll")).result, "No.");
});

Deno.test("a search without a query is a tool error", async () => {
  assert.match((await searchTools(7)).result, /"query" must be a non-empty string/);
});

Deno.test("a loaded tool still needs its approval", async () => {
  setup.replies = [createToolCallReply(SEARCH, { query: "refund" }), createToolCallReply("send_refund")];
  const run = await startRun(setup.alice, "Refund");
  await answerApproval(setup.alice, run.threadId, (await run.next("approval")).approval, false);
  await run.finished;
  assert.match(setup.model.requests.at(-1).results[1], /denied/);
});
