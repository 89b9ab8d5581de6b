/** Retry, edit, versions, search and export, each across two replicas. */
import assert from "node:assert/strict";
import { FOREVER } from "../support/model.ts";
import { createReplicaTestSuite } from "../support/replicas.ts";
import { createClient, sleep, waitUntil } from "../support/server.ts";
import { downloadFile, PNG, uploadFile } from "../support/thread_files.ts";
import {
  answerApproval,
  createThread,
  createToolCallReply,
  getThread,
  joinRun,
  listPayments,
  runThread,
  startRun,
  TOOLS,
} from "../support/threads.ts";

const testOnReplicas = createReplicaTestSuite([TOOLS], { max_retries: 1 });
const test = (name, body) =>
  testOnReplicas(name, (deployment) => {
    const [one, two] = [deployment.first, deployment.second].map(({ url }) =>
      createClient(url, deployment.token)
    );
    return body({ ...deployment, one, two });
  });

const getTexts = (messages) => messages.map(({ content }) => content);
const readTexts = async (user, threadId) => getTexts((await getThread(user, threadId)).values.messages);
const restoreVersion = (user, threadId, { version_id }) =>
  user.post(`/api/threads/${threadId}/versions/${version_id}/restore`);
const searchThreads = async (user, query) =>
  (await user.get(`/api/threads?${new URLSearchParams(query)}`)).body.items;

test("a retry answers the last message again, and keeps the first answer as a version", async ({ model, one, two }) => {
  model.script("A1", "A2", "A2 again");
  const { threadId } = await runThread(one, "Q1");
  await runThread(one, "Q2", threadId);
  const { messages } = await runThread(two, { retry: true }, threadId);
  assert.deepEqual(getTexts(model.requests.at(-1).body.messages), ["Q1", "A1", "Q2"]);
  assert.deepEqual(getTexts(messages), ["Q1", "A1", "Q2", "A2 again"]);
  const { versions: [version], values } = await getThread(one, threadId);
  assert.deepEqual([values.messages, version.parent_message_id], [messages, messages[1].id]);
  const { body } = await one.get(`/api/threads/${threadId}/versions/${version.version_id}`);
  assert.deepEqual(getTexts(body.messages), ["Q2", "A2"]);
});

test("an edit recovers a thread that the provider's moderation refuses", async ({ model, one, two }) => {
  const createModeratedReply = ({ body }) =>
    JSON.stringify(body.messages).includes("forbidden") ? { status: 400, error: "Flagged." } : "Fine.";
  model.script(createModeratedReply, createModeratedReply, createModeratedReply);
  const { threadId, messages: [refused] } = await runThread(one, "forbidden");
  await runThread(one, "Sorry", threadId);
  assert.equal((await getThread(two, threadId)).last_run.status, "failed");
  await runThread(two, { message: "allowed", from_message_id: refused.id }, threadId);
  const { values, last_run } = await getThread(one, threadId);
  assert.deepEqual([values.title, getTexts(values.messages), last_run], ["allowed", ["allowed", "Fine."], {
    status: "completed",
  }]);
});

test("restoring swaps versions, keeps their numbers, and the thread continues from there", async ({ model, one, two }) => {
  model.script("first", "second", "third", "next");
  const { threadId } = await runThread(one, "Q");
  for (const user of [one, two]) await runThread(user, { retry: true }, threadId);
  const findVersion = async (number) =>
    (await getThread(one, threadId)).versions.find((each) => each.number === number);
  await restoreVersion(two, threadId, await findVersion(1));
  await runThread(one, "More", threadId);
  assert.deepEqual(await readTexts(two, threadId), ["Q", "first", "More", "next"]);
  await restoreVersion(two, threadId, await findVersion(3));
  assert.deepEqual(await readTexts(two, threadId), ["Q", "third"]);
  await restoreVersion(two, threadId, await findVersion(1));
  assert.deepEqual(await readTexts(two, threadId), ["Q", "first", "More", "next"]);
});

test("a thread that waits for an approval is listed so, and cannot be retried or restored", async ({ model, one, two }) => {
  model.script("No.", createToolCallReply("pay"), "Paid.");
  const { threadId } = await runThread(one, "Pay");
  const run = await startRun(one, { retry: true }, threadId);
  const { approval } = await run.next("approval");
  assert.equal((await searchThreads(two, { limit: 1 }))[0].status, "waiting");
  assert.equal((await two.post(`/api/threads/${threadId}/runs`, { retry: true })).status, 409);
  assert.equal(
    (await restoreVersion(two, threadId, (await getThread(two, threadId)).versions[0])).status,
    409,
  );
  await answerApproval(two, threadId, approval, true);
  assert.equal((await run.finished).answer, "Paid.");
  assert.equal((await listPayments(one, threadId)).length, 1);
});

test("a retry of a direct tool call calls the tool again, and no model", async ({ model, one, two }) => {
  model.script();
  const { threadId } = await runThread(one, { tool: { name: "echo", args: { text: "a b" } } });
  assert.equal((await runThread(two, { retry: true }, threadId)).answer, '{"text":"a b"}');
  assert.deepEqual(model.requests, []);
});

test("an edit keeps the message's attachments, which every replica serves", async ({ model, one, two }) => {
  model.script("A", "B");
  const threadId = await createThread(one);
  const { body: file } = await uploadFile(one, threadId, "a.png", PNG);
  const { messages: [original] } = await runThread(one, { message: "Q", attachments: [file.path] }, threadId);
  const { messages } = await runThread(two, { message: "Q2", from_message_id: original.id }, threadId);
  assert.deepEqual(messages[0].attachments, [file]);
  assert.deepEqual(await (await downloadFile(two, threadId, file.path)).bytes(), PNG);
});

test("an invalid edit or retry changes nothing", async ({ model, one }) => {
  model.script("A");
  const { threadId, messages } = await runThread(one, "Q");
  for (
    const [body, expected] of [
      [{ message: "x", from_message_id: messages[1].id }, 404],
      [{ message: "x", from_message_id: "\0" }, 422],
      [{ message: "x", retry: true }, 422],
      [{ retry: true, model: "missing" }, 422],
    ]
  ) assert.equal((await one.post(`/api/threads/${threadId}/runs`, body)).status, expected);
  assert.deepEqual(await readTexts(one, threadId), ["Q", "A"]);
  assert.equal((await one.post(`/api/threads/${await createThread(one)}/runs`, { retry: true })).status, 422);
});

test("a repeated request with one idempotency key runs once, during its run and after it", async ({ model, one, two }) => {
  const gate = Promise.withResolvers();
  model.script({ text: [gate.promise, "A"] });
  const request = { message: "Q", idempotency_key: "key" };
  const { threadId } = await startRun(one, request);
  const repeated = await startRun(two, request, threadId);
  gate.resolve();
  assert.equal((await repeated.finished).answer, "A");
  assert.deepEqual(getTexts((await runThread(one, request, threadId)).messages), ["Q", "A"]);
  assert.equal(model.requests.length, 1);
});

test("a client of another replica sees the wait after a 429", async ({ model, one, two }) => {
  model.script({ status: 429, headers: { "retry-after": "50" } });
  const { threadId } = await startRun(one, "Q");
  const { wait } = await (await joinRun(two, threadId)).next("model_wait");
  assert.equal(wait.reason, "rate_limited");
  await two.post(`/api/threads/${threadId}/cancel`);
});

const otherTokens = new Map();
/** Returns a client of the one user besides alice. */
const getOtherUser = async (home, replica) =>
  createClient(replica.url, await otherTokens.getOrInsertComputed(home, () => home.addUser("other")));

test("search finds titles and text in any script, ignoring case, width and accents", async ({ home, model, first }) => {
  const user = await getOtherUser(home, first);
  model.script("水温不要太高。ＡＢＣ", "Le Café ΟΔΟΣ 100% مُحَمَّد");
  const { threadId: chinese } = await runThread(user, "绿茶怎么泡");
  const { threadId: mixed } = await runThread(user, "Straße");
  await user.call("PATCH", `/api/threads/${mixed}`, { title: "Чай" });
  for (
    const [q, expected] of Object.entries({
      "茶": [chinese],
      "太高 绿茶": [chinese],
      abc: [chinese],
      cafe: [mixed],
      "οδος": [mixed],
      STRASSE: [mixed],
      "محمد": [mixed],
      "чай": [mixed],
      "%": [mixed],
      "_": [],
      "茶 cafe": [],
      "'\0": [],
      content: [],
    })
  ) assert.deepEqual((await searchThreads(user, { q })).map(({ thread_id }) => thread_id), expected, q);
});

test("search covers only the caller's current text, within the dates", async ({ home, model, first, one }) => {
  model.script("zebra one", "giraffe");
  const { threadId, messages } = await runThread(one, "Q");
  const [{ match, updated_at }] = await searchThreads(one, { q: "zebra" });
  assert.deepEqual(match, { message_id: messages[1].id, snippet: "zebra one" });
  assert.equal((await searchThreads(one, { q: "zebra", since: updated_at, until: "2999-01-01" })).length, 1);
  assert.deepEqual(await searchThreads(one, { q: "zebra", until: updated_at }), []);
  assert.deepEqual(await searchThreads(one, { q: "zebra", since: "2999-01-01" }), []);
  assert.deepEqual(await searchThreads(await getOtherUser(home, first), { q: "zebra" }), []);
  await runThread(one, { retry: true }, threadId);
  assert.deepEqual(await searchThreads(one, { q: "zebra" }), []);
});

test("an export has every message, and marks an incomplete answer", async ({ model, one, two }) => {
  model.script(createToolCallReply("echo", { text: "```" }), {
    text: "The safe dose is 1",
    finish: "length",
  });
  const { threadId, messages, done } = await runThread(one, "Dose?");
  assert.deepEqual([done.reason, messages.at(-1).incomplete], ["output_limit", true]);
  const json = await two.get(`/api/threads/${threadId}/export?format=json`);
  assert.deepEqual(json.body.values, { title: "Dose?", messages });
  const { body, headers } = await two.get(`/api/threads/${threadId}/export?format=md`);
  assert.match(headers.get("content-disposition"), /^attachment; .*Dose%3F\.md$/);
  assert.match(
    body,
    /^# Dose\?\n[^]*## User\n\nDose\?[^]*````\n\{"text":"```"\}\n````[^]*dose is 1\n\n_This answer is incomplete/,
  );
});

// Keep this test last: it kills the replica `first`.
test("the text that a killed replica had streamed stays, marked incomplete", async ({ model, first, one, two }) => {
  model.script({ text: ["The safe", " dose is 1", FOREVER] }, "Sorry.");
  const { threadId, next } = await startRun(one, "Dose?");
  await next("delta", 1);
  await first.stop("SIGKILL");
  const { values, last_run } = await waitUntil(async () => {
    // The lease takes seconds to expire.
    await sleep(200);
    const thread = await getThread(two, threadId);
    return thread.status === "idle" && thread;
  });
  assert.deepEqual([values.messages[1].incomplete, last_run.status], [true, "failed"]);
  await runThread(two, "Go on", threadId);
  assert.deepEqual(await readTexts(two, threadId), ["Dose?", "The safe dose is 1", "Go on", "Sorry."]);
});
