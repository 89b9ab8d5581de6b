/** Budgets on two replicas that share a database. */
import assert from "node:assert/strict";
import { createOpenAiChunk, startModel } from "../support/model.ts";
import { startBulkhead, startServer } from "../support/server.ts";
import { createThread, runThread } from "../support/threads.ts";

const STEP_TOKENS = 100;
const BUDGET_TOKENS = 1000;
const resources = new AsyncDisposableStack();
let model, first, second;

function createReply(delta, finishReason, tokenCount) {
  const usage = { prompt_tokens: tokenCount - 1, completion_tokens: 1 };
  return { chunks: [createOpenAiChunk(delta, finishReason), { choices: [], usage }, "[DONE]"] };
}

const createToolStep = () =>
  createReply(
    { tool_calls: [{ index: 0, id: crypto.randomUUID(), function: { name: "ls", arguments: "{}" } }] },
    "tool_calls",
    STEP_TOKENS,
  );

Deno.test.beforeAll(async () => {
  model = resources.use(startModel());
  const budgets = {
    default: { tokens_per_day: BUDGET_TOKENS },
    admin: { tokens_per_day: 5 * BUDGET_TOKENS },
    interns: { tokens_per_day: 9 * BUDGET_TOKENS },
  };
  first = resources.use(await startBulkhead({ config: { model: model.config, budgets } }));
  second = resources.use(await startServer(first.home, { tokens: first.tokens }));
});
Deno.test.afterAll(() => resources.disposeAsync());

const getBudget = async (user) => (await user.get("/api/usage")).body.budget;

Deno.test("a user has the largest budget of the default and their roles", async () => {
  assert.equal((await getBudget(first.as("alice"))).tokens_per_day, BUDGET_TOKENS);
  assert.equal((await getBudget(first.as("admin"))).tokens_per_day, 5 * BUDGET_TOKENS);
});

Deno.test("concurrent runs on two replicas stop within one step each of the budget", async () => {
  model.script();
  model.otherwise = createToolStep;
  const replicas = [first, first, second, second];
  const runs = await Promise.all(replicas.map((replica) => runThread(replica.as("alice"), "Go on")));
  for (const { done } of runs) {
    assert.deepEqual([done.status, done.reason], ["stopped", "budget_exceeded"]);
    assert.match(done.detail, /budget of 1000 tokens a day\. It resets at \d{4}-/);
  }
  const usedTokens = model.requests.length * STEP_TOKENS;
  assert(
    usedTokens >= BUDGET_TOKENS && usedTokens < BUDGET_TOKENS + runs.length * STEP_TOKENS,
    `${usedTokens}`,
  );
  assert.equal((await getBudget(second.as("alice"))).used_tokens, usedTokens);
});

Deno.test("past the budget, another replica answers 429 with the reset time at once", async () => {
  model.script(createReply({ content: "Long answer" }, "stop", BUDGET_TOKENS));
  const threadId = await createThread(second.as("bob"));
  assert.equal((await runThread(first.as("bob"), "Hi")).done.status, "completed");
  const { status, body, headers } = await second.as("bob").post(`/api/threads/${threadId}/runs`, {
    message: "Hi",
  });
  assert.equal(status, 429);
  assert.equal(Date.parse(body.resets_at), new Date().setUTCHours(24, 0, 0, 0));
  assert(body.detail.includes(body.resets_at));
  assert(Math.abs(Date.now() + headers.get("retry-after") * 1000 - Date.parse(body.resets_at)) < 60_000);
  assert.equal(model.requests.length, 1);
  const events = await second.as("admin").get("/api/admin/events?type=budget.exceeded&user=bob");
  assert.equal(events.body.items.length, 1);
});

Deno.test("past the budget, a tool still runs without the model", async () => {
  assert.equal(
    (await runThread(first.as("bob"), { tool: { name: "ls", args: {} } })).done.status,
    "completed",
  );
});
