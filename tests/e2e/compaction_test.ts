import assert from "node:assert/strict";
import { createContextEntry, isSummaryRequest, startLimitedServer } from "../support/context.ts";
import { openTerminal } from "../support/pty.ts";
import { startServer } from "../support/server.ts";
import { ensureConfig } from "../support/reload.ts";
import {
  answerApproval,
  assertPaired,
  createThread,
  createToolCallReply,
  getThread,
  joinRun,
  runThread,
  startRun,
} from "../support/threads.ts";

const KNOWN_CONTEXT = { context_tokens: 8000 };
const LARGE_RESULT_CALL = createToolCallReply("repeat", { text: "SECRET-123456 ", count: 4300 });
const FILE_PATTERN = /\/artifacts\/[\w/]+\.txt/;
/** Servers with and without `context_tokens`. */
let known, unknown;
/** The server whose config `loadMiddleware` replaces. */
let reloaded;

Deno.test.beforeAll(async () => {
  const pluginConfig = { middleware: ["seed"], toolCount: 1 };
  known = await startLimitedServer({ settings: KNOWN_CONTEXT, pluginConfig });
  unknown = await startLimitedServer({ pluginConfig });
  reloaded = await startLimitedServer({
    settings: KNOWN_CONTEXT,
    pluginConfig: { middleware: ["seed", "beforeModel"] },
  });
});
Deno.test.beforeEach(() => {
  for (const setup of [known, unknown, reloaded]) {
    Object.assign(setup, { replies: [], summaryReply: "THE SUMMARY", overflowCount: 0 }).model.script();
  }
});
Deno.test.afterAll(async () => {
  for (const setup of [known, unknown, reloaded]) await setup[Symbol.asyncDispose]();
});

/** `settings` override those of the model. */
async function loadMiddleware(pluginConfig, settings = {}) {
  const model = { ...reloaded.model.config, ...settings };
  await ensureConfig(reloaded.server, { model, plugins: [createContextEntry(pluginConfig)] });
  return reloaded;
}

async function completeRun({ alice }, request, threadId = undefined) {
  const run = await runThread(alice, request, threadId);
  assert.deepEqual(run.done, { type: "done", status: "completed" });
  return run;
}

const readMessages = async ({ alice }, threadId) => (await getThread(alice, threadId)).values.messages;
const grepFiles = async (setup, threadId, pattern) =>
  (await completeRun(setup, { tool: { name: "grep", args: { pattern } } }, threadId)).answer;

Deno.test("a tool result that overflows the context is answered, and so is the next message", async () => {
  unknown.replies = [LARGE_RESULT_CALL];
  const { threadId } = await completeRun(unknown, "Fetch");
  assert(unknown.overflowCount > 0);
  unknown.overflowCount = 0;
  assert.equal((await completeRun(unknown, "hello", threadId)).answer, "Done");
  assert.equal(unknown.overflowCount, 0);
  assert((await readMessages(unknown, threadId))[2].content.endsWith('END"'));
});

Deno.test("the model can read the rest of a truncated result from its file", async () => {
  const readEnd = ({ results }) =>
    createToolCallReply("read_file", { file_path: results[0].match(FILE_PATTERN)[0], column: 60_150 });
  known.replies = [LARGE_RESULT_CALL, readEnd];
  await completeRun(known, "Fetch");
  assert.match(known.model.requests.at(-1).results[1], /123456 END"$/);
  assert.equal(known.overflowCount, 0);
});

Deno.test("old tool results become references before anything is summarized", async () => {
  known.replies = Array(4).fill(createToolCallReply("repeat", { text: "a", count: 6000 }));
  await completeRun(known, "Fetch");
  const { results, body } = known.model.requests.at(-1);
  assert.match(results[0], FILE_PATTERN);
  assert.match(results[3], /END"$/);
  assert(!known.model.requests.some(isSummaryRequest));
  assertPaired(body.messages);
});

Deno.test("a user's message that is larger than the context is answered", async () => {
  for (const setup of [known, unknown]) {
    const { threadId } = await completeRun(setup, "a".repeat(200_000));
    assert.match(setup.getLastPrompt(), FILE_PATTERN);
    await completeRun(setup, "hello", threadId);
  }
});

Deno.test("more parallel results than fit as references are summarized", async () => {
  const [call] = createToolCallReply("repeat", { text: "a", count: 2000 }).calls;
  known.replies = [{ calls: Array(100).fill(call) }];
  await completeRun(known, "Fetch");
  assert.match(known.getLastPrompt(), /THE SUMMARY/);
  assert.equal(known.overflowCount, 0);
});

Deno.test("old turns are sent as a summary, and stay in the stored thread", async () => {
  const run = await completeRun(known, "seed 100 500");
  assert.match(known.getLastPrompt(), /THE SUMMARY.*"99 SECRET/);
  assert.doesNotMatch(known.getLastPrompt(), /"0 SECRET/);
  const messages = await readMessages(known, run.threadId);
  assert.equal(messages.filter(({ hidden }) => !hidden).length, 102);
  assert.equal(messages.filter(({ summary }) => summary).length, 1);
  assert.deepEqual(run.messages, messages);
  assert.match(await grepFiles(known, run.threadId, "50 SECRET"), /^\/conversation_history\//);
});

Deno.test("later runs reuse the summary, with the same prefix and title", async () => {
  const { threadId } = await completeRun(known, "seed 100 500");
  const { title } = (await getThread(known.alice, threadId)).values;
  const { messages } = known.model.requests.at(-1).body;
  known.model.script();
  await completeRun(known, "hello", threadId);
  assert.deepEqual(known.model.requests.map(({ body }) => body.messages.slice(0, -2)), [messages]);
  assert.equal((await getThread(known.alice, threadId)).values.title, title);
});

Deno.test("a second summary includes the first, and the stream has the whole thread", async () => {
  const { threadId } = await completeRun(known, "seed 100 500");
  known.model.script();
  const run = await completeRun(known, "seed 100 500", threadId);
  assert.match(JSON.stringify(known.model.requests[0].body), /Earlier summary.*THE SUMMARY/);
  assert.equal(run.messages.filter(({ hidden }) => !hidden).length, 204);
  assert.deepEqual(run.messages, await readMessages(known, threadId));
});

Deno.test("a client that joins a run in a summarized thread gets the whole thread", async () => {
  const { threadId } = await completeRun(known, "seed 100 500");
  known.replies = [createToolCallReply("send_refund")];
  const { approval } = await (await startRun(known.alice, "Refund", threadId)).next("approval");
  const joined = await joinRun(known.alice, threadId);
  await answerApproval(known.alice, threadId, approval, true);
  assert.deepEqual((await joined.finished).messages, await readMessages(known, threadId));
});

Deno.test("a summary request that overflows is repeated in smaller parts", async () => {
  await completeRun(unknown, "seed 400 500");
  assert.match(unknown.getLastPrompt(), /THE SUMMARY/);
});

Deno.test("a summary request that fails is replaced by the beginning and the end of the text", async () => {
  known.summaryReply = { status: 500 };
  await completeRun(known, "seed 100 500");
  assert.match(known.getLastPrompt(), /\\n0 SECRET.*is omitted here/);
});

Deno.test("an outage of the provider leaves the thread unsummarized", async () => {
  Object.assign(known, { summaryReply: { status: 500 }, replies: [{ status: 500 }] });
  const { done, threadId } = await runThread(known.alice, "seed 100 500");
  assert.equal(done.status, "failed");
  assert(!(await readMessages(known, threadId)).some(({ summary }) => summary));
});

Deno.test("a context that no request fits fails after a few attempts, with advice", async () => {
  const overflow = { status: 400, error: "This model's maximum context length is 10 tokens." };
  unknown.model.script(...Array(10).fill(overflow));
  const { done } = await runThread(unknown.alice, "hello");
  assert.match(done.detail, /instructions and tools/);
  assert(unknown.model.requests.length <= 3);
});

for (const hook of ["beforeModel", "wrapModelCall", "transformRequest"]) {
  Deno.test(`what ${hook} redacts reaches neither the provider nor a file`, async () => {
    const setup = await loadMiddleware({ middleware: ["seed", hook] });
    setup.summaryReply = "SECRET-654321";
    setup.replies = [createToolCallReply("repeat", { text: "x", count: 1 }), LARGE_RESULT_CALL];
    const { threadId } = await completeRun(setup, "seed 40 500");
    assert(setup.model.requests.some(isSummaryRequest));
    assert.match(setup.getLastPrompt(), FILE_PATTERN);
    const prompts = JSON.stringify(setup.model.requests.map(({ body }) => body.messages));
    // The model's own summary so far returns to it in the request for the next part.
    assert.doesNotMatch(prompts, /SECRET-1/);
    assert.doesNotMatch(setup.getLastPrompt(), /SECRET/);
    assert.equal(await grepFiles(setup, threadId, "SECRET-1"), "Nothing found.");
    assert.match(await grepFiles(setup, threadId, "[redacted]"), /^\/(artifacts|conversation_history)/);
  });
}

Deno.test("a thread that is larger than a hook's frame, and has such a message, is answered", async () => {
  const setup = await loadMiddleware({ middleware: ["seed", "transformRequest"] });
  const threadId = await createThread(setup.alice);
  // JSON takes 6 bytes for each of these characters.
  const oversized = "\x01".repeat(1_500_000);
  setup.replies = [oversized, { status: 500 }, { status: 500 }];
  await completeRun(setup, "hello", threadId);
  for (let count = 0; count < 2; count++) {
    await runThread(setup.alice, `seed 2 ${count ? 1e6 : 25e5}`, threadId);
  }
  await completeRun(setup, "hello", threadId);
  const messages = await readMessages(setup, threadId);
  assert(messages[1].content === oversized);
  assert.equal(messages.filter(({ hidden }) => !hidden).length, 10);
});

Deno.test("a hook that fails on the summary request blocks it, and the thread continues", async () => {
  const setup = await loadMiddleware({ middleware: ["seed", "refuseSummary"] });
  const { threadId } = await completeRun(setup, "seed 100 500");
  assert.equal(setup.model.requests.length, 1);
  assert.equal(await grepFiles(setup, threadId, "SECRET"), "Nothing found.");
});

Deno.test("hooks that catch the overflow and replace every id do not prevent compaction", async () => {
  const setup = await loadMiddleware({ middleware: ["seed", "dropIds", "catchErrors"] }, {
    context_tokens: undefined,
  });
  const { threadId, answer } = await completeRun(setup, "seed 100 500");
  assert.equal(answer, "Done");
  setup.model.script();
  await completeRun(setup, "hello", threadId);
  assert.equal(setup.model.requests.length, 1);
  assert.match(setup.getLastPrompt(), /THE SUMMARY/);
});

Deno.test("the terminal says where the thread was summarized", async () => {
  await using terminal = await openTerminal(known.server.home, ["chat"]);
  await terminal.waitForOutput(/> /);
  await terminal.typeKeys("seed 100 500\r");
  await terminal.waitForOutput(/Done\n.*Summarized up to message 9\d/);
});

Deno.test("afterAgent redacts the messages that were summarized during its run", async () => {
  const setup = await loadMiddleware({ middleware: ["seed", "afterAgent"], toolCount: 1 });
  const run = await completeRun(setup, "seed 100 500");
  assert(run.messages.some(({ summary }) => summary));
  assert.doesNotMatch(run.raw, /SECRET/);
});

// Keep this test last: it stops the server of `reloaded`.
Deno.test("a paused run in a summarized thread resumes after a restart", async () => {
  const setup = await loadMiddleware({ middleware: ["seed", "afterAgent"], toolCount: 1 });
  const { threadId } = await completeRun(setup, "seed 100 500");
  setup.replies = [createToolCallReply("send_refund")];
  const { approval } = await (await startRun(setup.alice, "Refund", threadId)).next("approval");
  await setup.server.stop();
  await using restarted = await startServer(setup.server.home, { tokens: setup.server.tokens });
  const alice = restarted.as("alice");
  await answerApproval(alice, threadId, approval, true);
  await (await joinRun(alice, threadId)).finished;
  const messages = await readMessages({ alice }, threadId);
  assert.deepEqual(messages.slice(102).map(({ content }) => content), [
    "Done",
    "Refund",
    "",
    '"refunded"',
    "Done",
  ]);
});
