import assert from "node:assert/strict";
import { listChildProcesses } from "../support/launcher.ts";
import { FOREVER } from "../support/model.ts";
import { createReplicaTestSuite } from "../support/replicas.ts";
import { createClient, waitUntil } from "../support/server.ts";
import {
  answerApproval,
  assertPaired,
  createMiddlewareEntry,
  createThread,
  createToolCallReply,
  getThread,
  joinRun,
  listPayments,
  runThread,
  startRun,
  TOOLS,
} from "../support/threads.ts";

const test = createReplicaTestSuite([TOOLS, createMiddlewareEntry("guard", "wrapToolCall")]);
const createClients = (token, ...replicas) => replicas.map(({ url }) => createClient(url, token));
const echoToolResults = ({ results }) => results.join();

async function listThreadIds(user) {
  const ids = [];
  for (let cursor = ""; cursor !== null;) {
    const { body } = await user.get(`/api/threads?limit=2&cursor=${cursor}`);
    ids.push(...body.items.map(({ thread_id }) => thread_id));
    cursor = body.cursor;
  }
  return ids;
}

test("threads are listed by last use, one page at a time", async ({ token, first, second }) => {
  const [one, two] = createClients(token, first, second);
  const earlierIds = await listThreadIds(two);
  const ids = await Promise.all(Array.from({ length: 7 }, () => createThread(one)));
  await runThread(two, { tool: { name: "echo" } }, ids[3]);
  const listed = await listThreadIds(two);
  assert.equal(listed[0], ids[3]);
  assert.deepEqual(listed.sort(), [...earlierIds, ...ids].sort());
});

test("NUL and lone surrogates are stored, and a given title overrides a derived one", async ({ model, token, first, second }) => {
  const [one, two] = createClients(token, first, second);
  const text = "a\0b\ud800c";
  model.script({ calls: [{ name: "echo", id: text, args: { text } }] }, text, "Again.");
  const { threadId, messages } = await runThread(one, text);
  assert.deepEqual((await getThread(two, threadId)).values, { title: text, messages });
  assert.deepEqual([messages[0].content, messages[1].tool_calls[0].args.text, messages[3].content], [
    text,
    text,
    text,
  ]);
  assert.equal(model.requests[0].body.messages.at(-1).content, text.toWellFormed());
  await two.call("PATCH", `/api/threads/${threadId}`, { title: `${text}!` });
  await runThread(one, "More", threadId);
  assert.equal((await getThread(one, threadId)).values.title, `${text}!`);
});

test("one of several concurrent runs starts, and the other replica can cancel it", async ({ model, token, first, second }) => {
  const [one, two] = createClients(token, first, second);
  const threadId = await createThread(one);
  model.script({ text: ["So far", FOREVER] });
  const attempts = await Promise.allSettled(
    [one, two, one, two].map((replica) => startRun(replica, "Go", threadId)),
  );
  const winner = attempts.findIndex(({ value }) => value);
  assert.equal(attempts.filter(({ reason }) => /^409/.test(reason?.message)).length, 3);
  const other = winner % 2 === 0 ? two : one;
  const joined = await joinRun(other, threadId);
  assert.equal((await joined.next("delta")).text, "So far");
  await other.post(`/api/threads/${threadId}/cancel`);
  assert.equal((await getThread(other, threadId)).status, "idle");
  for (const run of [attempts[winner].value, joined]) {
    await run.finished;
    assert.deepEqual([run.done.status, run.answer], ["cancelled", "So far"]);
  }
});

test("an approval can be answered on the other replica", async ({ model, token, first, second }) => {
  const [one, two] = createClients(token, first, second);
  model.script(createToolCallReply("pay"), "Paid.");
  const run = await startRun(one, "Pay");
  const joined = await joinRun(two, run.threadId);
  await answerApproval(two, run.threadId, (await joined.next("approval")).approval, true);
  await Promise.all([run.finished, joined.finished]);
  assert.deepEqual(joined.all("approval_answered"), run.all("approval_answered"));
  assert.deepEqual([joined.messages, joined.done], [run.messages, run.done]);
  assert.equal((await listPayments(two, run.threadId)).length, 1);
});

test("deleting a thread on the other replica cancels its run", async ({ model, token, first, second }) => {
  const [one, two] = createClients(token, first, second);
  model.script({ text: ["So far", FOREVER] });
  const run = await startRun(one, "Go");
  await run.next("delta");
  assert.equal((await two.call("DELETE", `/api/threads/${run.threadId}`)).status, 200);
  assert.equal((await run.finished).done.status, "cancelled");
  assert.equal((await one.get(`/api/threads/${run.threadId}`)).status, 404);
});

/** The tool calls of the runs that a shutdown suspends. Each run belongs to one test. */
const SUSPENDED_CALLS = {
  approved: [{ name: "pay", args: { amount: 1 } }, { name: "shout", args: { text: "kept" } }],
  denied: [{ name: "pay" }],
  cancelled: [{ name: "pay" }],
  rewritten: [{ name: "pay", args: { stamped: true } }],
};

/** Stops a new replica while one run streams, and a run for each key of `SUSPENDED_CALLS` waits for an approval. */
async function stopBusyReplica({ model, token, startReplica }) {
  const replica = await startReplica();
  const [user] = createClients(token, replica);
  const pausedRuns = {};
  for (const [key, calls] of Object.entries(SUSPENDED_CALLS)) {
    model.script({ calls });
    pausedRuns[key] = await startRun(user, "Pay");
    await pausedRuns[key].next("approval");
  }
  const remainder = Promise.withResolvers();
  model.script({ text: ["Nearly", remainder.promise, " there"] });
  const streamingRun = await startRun(user, "Go");
  await streamingRun.next("delta");
  const stopped = replica.stop();
  // The paused runs' streams close when the shutdown begins.
  await Promise.all(Object.values(pausedRuns).map(({ finished }) => finished));
  remainder.resolve();
  return { pausedRuns, streamingRun, exitCode: (await stopped).code };
}

const shutdowns = new Map();
const getShutdown = (deployment) => shutdowns.getOrInsertComputed(deployment, stopBusyReplica);

test("a shutdown lets a streaming run finish", async (deployment) => {
  const { streamingRun, exitCode } = await getShutdown(deployment);
  assert.equal((await streamingRun.finished).answer, "Nearly there");
  assert.equal(exitCode, 0);
});

/** Joins the suspended run for `key` of `SUSPENDED_CALLS` on the replica `second`. */
async function joinSuspendedRun(deployment, key) {
  const { model, token, second } = deployment;
  const run = (await getShutdown(deployment)).pausedRuns[key];
  const [user] = createClients(token, second);
  const { approval } = await run.next("approval");
  assert.equal(run.done, undefined);
  assert.deepEqual((await getThread(user, run.threadId)).approvals, [approval]);
  model.script(echoToolResults);
  const joined = await joinRun(user, run.threadId);
  await joined.next("approval");
  return { user, threadId: run.threadId, approval, joined };
}

test("an approved call of a suspended run executes once, and other results are kept", async (deployment) => {
  const { user, threadId, approval, joined } = await joinSuspendedRun(deployment, "approved");
  assert.equal((await answerApproval(user, threadId, approval, true)).status, 200);
  assert.equal((await joined.finished).answer, '"paid","KEPT"');
  assert.equal((await answerApproval(user, threadId, approval, true)).status, 404);
  assert.deepEqual(await listPayments(user, threadId), [{ amount: 1, checked: true }]);
});

test("a denied call of a suspended run does not execute", async (deployment) => {
  const { user, threadId, approval, joined } = await joinSuspendedRun(deployment, "denied");
  assert.equal((await answerApproval(user, threadId, approval, false)).status, 200);
  assert.match((await joined.finished).answer, /denied/);
  assert.deepEqual(await listPayments(user, threadId), []);
});

test("a suspended run can be cancelled", async (deployment) => {
  const { user, threadId } = await joinSuspendedRun(deployment, "cancelled");
  await user.post(`/api/threads/${threadId}/cancel`);
  const { status, values } = await getThread(user, threadId);
  assert.deepEqual([status, values.messages.at(-1).content], ["idle", "The tool call was cancelled."]);
  assert.deepEqual(await listPayments(user, threadId), []);
});

test("a resumed call that middleware rewrites differently needs a new approval", async (deployment) => {
  const { user, threadId, approval, joined } = await joinSuspendedRun(deployment, "rewritten");
  assert.equal((await answerApproval(user, threadId, approval, true)).status, 200);
  const isNew = (event) => event.approval.approval_id !== approval.approval_id;
  const { approval: newApproval } = await waitUntil(() => joined.all("approval").find(isNew));
  await answerApproval(user, threadId, newApproval, true);
  await joined.finished;
  assert.deepEqual(await listPayments(user, threadId), [newApproval.call.args]);
});

// Keep this test last: it kills the replica `first`.
test("the threads of a killed replica continue on another", async ({ model, token, first, second }) => {
  const [one, two] = createClients(token, first, second);
  model.script(createToolCallReply("hang"), createToolCallReply("pay"), echoToolResults, echoToolResults);
  const interrupted = await startRun(one, "Hang");
  await interrupted.next("message", 1);
  const paused = await startRun(one, "Pay");
  const { approval } = await paused.next("approval");
  const joined = await joinRun(two, interrupted.threadId);
  Deno.kill(
    listChildProcesses(first.pid).find(({ command }) => command.includes("gateway/main")).pid,
    "SIGKILL",
  );

  assert.equal((await answerApproval(two, paused.threadId, approval, true)).status, 200);
  assert.equal((await (await joinRun(two, paused.threadId)).finished).answer, '"paid"');
  assert.equal((await listPayments(two, paused.threadId)).length, 1);
  assert.match((await joined.finished).done.detail, /server stopped during this run/);
  const before = (await getThread(two, interrupted.threadId)).values.messages;
  assertPaired(before);
  assert.match((await runThread(two, "And?", interrupted.threadId)).answer, /^No result was recorded/);
  assert.deepEqual((await getThread(two, interrupted.threadId)).values.messages.slice(0, 3), before);
});
