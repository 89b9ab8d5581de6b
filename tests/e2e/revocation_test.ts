/** Two replicas on SQLite. Unit tests run the SQL on both databases: run_updates, removed_user and run_results. */
import assert from "node:assert/strict";
import { gunzipSync } from "node:zlib";
import { FOREVER, startModel } from "../support/model.ts";
import { createClient, getFixturePath, startBulkhead, startServer, waitUntil } from "../support/server.ts";
import {
  answerApproval,
  createToolCallReply,
  getThread,
  joinRun,
  listPayments,
  runThread,
  startRun,
  TOOLS,
} from "../support/threads.ts";
import { createSignedInClient } from "../support/visitor.ts";

const resources = new AsyncDisposableStack();
let model, first, second, alice, login;

Deno.test.beforeAll(async () => {
  model = resources.use(startModel({ max_retries: 0 }));
  const plugins = [TOOLS, { use: getFixturePath("storage/deferred_write.ts") }];
  first = resources.use(await startBulkhead({ config: { model: model.config, plugins } }));
  second = resources.use(await startServer(first.home, { tokens: first.tokens }));
  alice = second.as("alice");
  login = await createSignedInClient(second.url, "alice");
});
Deno.test.afterAll(() => resources.disposeAsync());

/** The token is used on `first` and revoked on `second`, so it stays in the cache of the former. */
async function createToken(options = {}) {
  const { body } = await login.post("/api/auth/tokens", { name: "test", expires_in_days: null, ...options });
  return {
    caller: createClient(first.url, body.token),
    revokeToken: async () =>
      assert.equal((await login.call("DELETE", `/api/auth/tokens/${body.id}`)).status, 200),
  };
}

async function assertRunRevoked(run) {
  const { done } = await run.finished;
  assert.equal(done.status, "cancelled");
  assert.match(done.detail, /API token that started this run was revoked or has expired/);
}

Deno.test("a run ends when its token is revoked", async () => {
  const { caller, revokeToken } = await createToken();
  model.script({ text: ["Partial", FOREVER] });
  const { threadId } = await startRun(caller, "Go");
  const joined = await joinRun(alice, threadId);
  await revokeToken();
  await assertRunRevoked(joined);
});

Deno.test("a run starts no approval-only call after its token's revocation", async () => {
  const { caller, revokeToken } = await createToken({ pre_approved: true });
  const revocation = Promise.withResolvers();
  model.script(createToolCallReply("pay"), {
    text: ["Paying again", revocation.promise],
    ...createToolCallReply("pay"),
  }, {
    text: [FOREVER],
  });
  const run = await startRun(caller, "Pay twice");
  await run.next("delta");
  await revokeToken();
  revocation.resolve();
  await assertRunRevoked(await joinRun(alice, run.threadId));
  assert.equal((await listPayments(alice, run.threadId)).length, 1);
});

Deno.test("a direct call is not pre-approved by a revoked token that is still cached", async () => {
  const { caller, revokeToken } = await createToken({ pre_approved: true });
  assert.equal((await caller.tool("pay")).body.is_error, false);
  await revokeToken();
  const { status, body } = await caller.tool("pay");
  assert.ok(status === 401 || /token was revoked/.test(body.content), JSON.stringify(body));
});

Deno.test("a run that waits for an approval ends when its token is revoked", async () => {
  const { caller, revokeToken } = await createToken();
  const run = await startRun(caller, { tool: { name: "pay" } });
  const { approval } = await run.next("approval");
  const joined = await joinRun(alice, run.threadId);
  await revokeToken();
  await assertRunRevoked(joined);
  assert.equal((await answerApproval(alice, run.threadId, approval, true)).status, 404);
  assert.equal((await listPayments(alice, run.threadId)).length, 0);
});

Deno.test("a run outlives the sign-out of its login", async () => {
  const session = await createSignedInClient(first.url, "alice");
  const { thread_id: threadId } = (await session.post("/api/threads")).body;
  const stream = session.post(`/api/threads/${threadId}/runs`, { tool: { name: "pay" } });
  const approval = await waitUntil(async () => (await getThread(alice, threadId)).approvals[0]);
  await session.post("/api/auth/logout");
  assert.doesNotMatch((await stream).body, /event: done/);
  const joined = await joinRun(alice, threadId);
  await answerApproval(alice, threadId, approval, true);
  assert.equal((await joined.finished).done.status, "completed");
  assert.equal((await listPayments(alice, threadId)).length, 1);
});

Deno.test("a follower gets its own run's outcome after later runs have started", async () => {
  const owner = first.as("alice");
  const failure = Promise.withResolvers();
  model.script({ chunks: [failure.promise, { error: { message: "overloaded" } }] });
  const run = await startRun(owner, "Fail");
  const joined = await joinRun(alice, run.threadId);
  await joined.next("messages");
  failure.resolve();
  await run.finished;
  await runThread(owner, { tool: { name: "echo" } }, run.threadId);
  assert.equal(run.done.status, "failed");
  assert.deepEqual((await joined.finished).done, run.done);
});

Deno.test("a write after its user's removal fails, and enters no backup", async () => {
  const { home } = first;
  const leaver = first.as("bob");
  const operator = first.as("alice");
  const call = leaver.action("test.deferred", "write", { value: "late record" });
  await waitUntil(async () => (await operator.action("test.deferred", "count_pending")).body === 1);
  await home.run(["users", "remove", "bob"]);
  await operator.action("test.deferred", "release");
  assert.equal((await call).status, 401);
  await first.waitForLog(/store commit was refused/);
  await home.run(["backup", "after.backup"]);
  assert.ok(!gunzipSync(await Deno.readFile(`${home.cwd}/after.backup`)).includes("late record"));
});

// Keep this test last: it stops the replica `first`.
Deno.test("a paused run is not resumed on another replica after its token's revocation", async () => {
  const { caller, revokeToken } = await createToken();
  const run = await startRun(caller, { tool: { name: "pay" } });
  const { approval } = await run.next("approval");
  await first.stop();
  await revokeToken();
  assert.equal((await answerApproval(alice, run.threadId, approval, true)).status, 404);
  await assertRunRevoked(await joinRun(alice, run.threadId));
  assert.equal((await listPayments(alice, run.threadId)).length, 0);
});
