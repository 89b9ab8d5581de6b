import assert from "node:assert/strict";
import { startModel } from "../support/model.ts";
import { createClient, startBulkhead, waitUntil } from "../support/server.ts";
import {
  createThread,
  createToolCallReply,
  getThread,
  joinRun,
  runThread,
  startRun,
  TOOLS,
} from "../support/threads.ts";
import { createSignedInClient } from "../support/visitor.ts";

let model, server, alice;

Deno.test.beforeAll(async () => {
  model = startModel();
  server = await startBulkhead({ config: { model: model.config, plugins: [TOOLS] } });
  alice = server.as("alice");
});
Deno.test.afterAll(async () => {
  await server[Symbol.asyncDispose]();
  await model[Symbol.asyncDispose]();
});

Deno.test("a thread that outgrows any request continues, and can still be read", async () => {
  const threadId = await createThread(alice);
  for (let turn = 0; turn < 4; turn++) {
    model.script(...Array(5).fill(({ tools }) => tools.length > 0 ? "a".repeat(2_000_000) : "Summary"));
    assert.equal((await runThread(alice, "More", threadId)).done.status, "completed");
  }
  const { messages } = (await getThread(alice, threadId)).values;
  assert.deepEqual([messages.filter(({ summary }) => summary).length, messages.length], [1, 9]);
});

Deno.test("arguments and reasoning count towards the most that one run may add", async () => {
  const reply = {
    reasoning: "a".repeat(950_000),
    ...createToolCallReply("nothing", { text: "a".repeat(950_000) }),
  };
  model.script(...Array(50).fill(({ tools }) => tools.length > 0 ? reply : "Summary"));
  const { threadId } = await runThread(alice, "Go on");
  // The stream may have ended early: the server drops a client that is 4 MiB behind.
  const { last_run } = await waitUntil(async () => {
    const thread = await getThread(alice, threadId);
    return thread.status === "idle" && thread;
  });
  assert.match(last_run.detail, /added 16 MiB.*Send a message to go on/);
  assert.equal(model.requests.filter(({ tools }) => tools.length > 0).length, 9);
  model.script(...Array(5).fill("Done"));
  assert.equal((await runThread(alice, "Go on", threadId)).answer, "Done");
});

Deno.test("a user's joined streams are limited in number, and closing one frees a slot", async () => {
  const run = await startRun(alice, { tool: { name: "pay" } });
  const joinThreadRun = () => joinRun(alice, run.threadId);
  for (let count = 0; count < 70; count++) {
    await alice.fetch(`/api/threads/${run.threadId}/events`, { method: "HEAD" });
  }
  const joined = await Promise.all(Array.from({ length: 64 }, joinThreadRun));
  await assert.rejects(joinThreadRun(), /429/);
  const bob = server.as("bob");
  assert((await (await joinRun(bob, await createThread(bob))).finished).done);
  joined.pop().disconnect();
  joined.push(await waitUntil(() => joinThreadRun().catch(() => undefined)));
  await alice.post(`/api/threads/${run.threadId}/cancel`);
  for (const { finished } of joined) assert.equal((await finished).done.status, "cancelled");
});

Deno.test("a stream ends when its token is revoked, and the run continues", async () => {
  const run = await startRun(alice, { tool: { name: "pay" } });
  await run.next("approval");
  const login = await createSignedInClient(server.url, "alice");
  const { id, token } = (await login.post("/api/auth/tokens", { name: "brief", expires_in_days: 1 })).body;
  const joined = await joinRun(createClient(server.url, token), run.threadId);
  await server.home.run(["tokens", "revoke", id]);
  let hasEnded = false;
  joined.finished.then(() => hasEnded = true);
  await waitUntil(() => hasEnded, "the end of the stream");
  assert.deepEqual([joined.done, (await getThread(alice, run.threadId)).status], [undefined, "waiting"]);
  await alice.post(`/api/threads/${run.threadId}/cancel`);
});

Deno.test("a user's runs are limited in number, and end when the account is disabled", async () => {
  const bob = server.as("bob");
  const threads = await Promise.all(Array.from({ length: 260 }, () => createThread(bob)));
  const attempts = await Promise.allSettled(
    threads.map((id) => startRun(bob, { tool: { name: "pay" } }, id)),
  );
  assert.equal(attempts.filter(({ reason }) => /^429/.test(reason?.message)).length, 4);
  assert.equal((await runThread(alice, { tool: { name: "echo" } })).answer, "{}");
  await server.home.run(["users", "disable", "bob"]);
  await Promise.all(attempts.map(({ value }) => value?.finished));
  const isEnded = (id) => server.stderr.some((line) => line.includes(id) && line.includes('"cancelled"'));
  await waitUntil(() => threads.filter(isEnded).length === 256, "the end of each run");
});
