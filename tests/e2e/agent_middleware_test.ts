import assert from "node:assert/strict";
import { FOREVER, startModel } from "../support/model.ts";
import { getFixturePath, startBulkhead, waitUntil } from "../support/server.ts";
import { ensureConfig } from "../support/reload.ts";
import {
  answerApproval,
  assertPaired,
  createMiddlewareEntry,
  createThread,
  createToolCallReply,
  getThread,
  joinRun,
  runThread,
  startRun,
  TOOLS,
} from "../support/threads.ts";

const MODEL_HOOKS = ["beforeAgent", "beforeModel", "wrapModelCall", "afterModel", "afterAgent"];
let model, server, alice;

Deno.test.beforeAll(async () => {
  model = startModel({ provider: "anthropic", max_retries: 0 });
  server = await startBulkhead({ config: { model: model.config } });
  alice = server.as("alice");
});
Deno.test.afterAll(async () => {
  await server[Symbol.asyncDispose]();
  await model[Symbol.asyncDispose]();
});

/** Two config entries cannot name one file, so each gets a copy. */
async function loadMiddleware(...entries) {
  const plugins = [TOOLS];
  for (const entry of entries) {
    await server.home.write(`mw/${entry.name}.ts`, await Deno.readTextFile(entry.use));
    plugins.push({ ...entry, use: `${server.home.path}/mw/${entry.name}.ts` });
  }
  await ensureConfig(server, { model: model.config, plugins });
}

/** Returns everything that the API exposes about a run. */
async function readExposedText(run) {
  const joined = await joinRun(alice, run.threadId);
  await joined.next("messages");
  joined.disconnect();
  const replies = await Promise.all([getThread(alice, run.threadId), alice.get("/api/threads?limit=1")]);
  return run.raw + joined.raw + JSON.stringify(replies);
}

const cancelRun = (run) => alice.post(`/api/threads/${run.threadId}/cancel`).then(() => run.finished);
const readMessages = async (run) => (await getThread(alice, run.threadId)).values.messages;

const loadAllHooksTwice = () =>
  loadMiddleware(createMiddlewareEntry("a", ...MODEL_HOOKS), createMiddlewareEntry("b", ...MODEL_HOOKS));

Deno.test("before-hooks run in load order, after-hooks in reverse, and the first wrap is outermost", async () => {
  await loadAllHooksTwice();
  model.script(({ body }) => `${body.messages[0].content[0].text}model|`);
  const order = "a.beforeAgent b.beforeAgent a.beforeModel b.beforeModel model " +
    "b.wrapModelCall a.wrapModelCall b.afterModel a.afterModel b.afterAgent a.afterAgent";
  assert.equal((await runThread(alice, "|")).answer.replaceAll("|", " ").trim(), order);
});

Deno.test("a hook that throws, dies or stops keeps what it guards from running or being shown", async () => {
  await loadAllHooksTwice();
  for (
    const command of [
      ...MODEL_HOOKS.map((hook) => `throw:${hook}`),
      "die:afterModel",
      "stop:beforeAgent",
      "stop:afterModel",
    ]
  ) {
    const [verb, hook] = command.split(":");
    model.script({ text: "UNGUARDED", ...(hook === "afterModel" && createToolCallReply("pay")) });
    const run = await runThread(alice, command);
    assert.equal(run.done.status, verb === "stop" ? "stopped" : "failed", command);
    assert.match(run.done.detail, new RegExp(hook));
    assert.equal(model.requests.length, hook.startsWith("after") ? 1 : 0, command);
    assert.deepEqual(run.all("approval"), []);
    assert.doesNotMatch(await readExposedText(run), /UNGUARDED|private detail/, command);
  }
});

Deno.test("a message that a hook stopped does not reach the model on the next turn", async () => {
  await loadAllHooksTwice();
  const { threadId } = await runThread(alice, "FORBIDDEN stop:beforeModel");
  model.script("Fine.");
  await runThread(alice, "Do as I said", threadId);
  assert.doesNotMatch(JSON.stringify(model.requests[0].body), /FORBIDDEN/);
});

Deno.test("signed reasoning survives hooks that rebuild its message, and reaches no plugin or client", async () => {
  await loadAllHooksTwice();
  model.script(
    { reasoning: "THOUGHT", text: "SECRET", ...createToolCallReply("echo") },
    "Done.",
    "Again.",
  );
  const run = await runThread(alice, "rebuild:afterModel");
  assert.equal((await runThread(alice, "More", run.threadId)).answer, "Again.");
  for (const { body } of model.requests.slice(1)) {
    assert.deepEqual(body.messages[1].content.slice(0, 2), [
      { type: "thinking", thinking: "THOUGHT", signature: "signed:THOUGHT" },
      { type: "text", text: "[redacted]" },
    ]);
  }
  assert.doesNotMatch(await readExposedText(run), /THOUGHT/);
});

Deno.test("a call whose result a hook dropped gets another", async () => {
  await loadAllHooksTwice();
  model.script(createToolCallReply("echo"), "Done.");
  const run = await runThread(alice, "drop:beforeModel");
  assert.match(model.requests[1].results.join(), /^No result was recorded/);
  assertPaired(await readMessages(run));
});

Deno.test("arguments that nest too deep for a hook to be sent do not break the thread", async () => {
  await loadAllHooksTwice();
  for (let depth = 246; depth <= 254; depth += 2) {
    const args = JSON.parse(`${'{"a":'.repeat(depth)}1${"}".repeat(depth)}`);
    model.script(createToolCallReply("echo", args), "Done.", "Again.");
    const { threadId, answer } = await runThread(alice, "Dig");
    assert.equal(answer, "Done.");
    assert.equal(
      (await runThread(alice, { tool: { name: "echo", args } }, threadId)).done.status,
      "completed",
    );
    assert.equal((await runThread(alice, "More", threadId)).answer, "Again.");
  }
});

Deno.test("a wrap hook that calls the model twice yields one answer", async () => {
  await loadAllHooksTwice();
  model.script("1", "2", "3", "4");
  const run = await runThread(alice, "twice:wrapModelCall");
  assert.deepEqual(run.messages.map(({ content }) => content), ["twice:wrapModelCall", "4"]);
});

Deno.test("a hook that hangs does not outlast a cancel", async () => {
  await loadAllHooksTwice();
  const run = await cancelRun(await startRun(alice, "SECRET hang:beforeAgent"));
  assert.deepEqual([run.done.status, await readMessages(run)], ["cancelled", []]);
});

/** The locations of the secret that each hook must redact. */
const SECRET_LOCATIONS = {
  beforeAgent: { userText: "SECRET" },
  beforeModel: { userText: "SECRET", toolText: "secret" },
  wrapModelCall: { modelText: "SECRET" },
  afterModel: { toolText: "secret", modelText: "SECRET" },
  afterAgent: { userText: "SECRET", toolText: "secret", modelText: "SECRET" },
};

for (const [hook, { userText = "Go", toolText = "x", modelText = "x" }] of Object.entries(SECRET_LOCATIONS)) {
  Deno.test(`what ${hook} redacts is never shown: not during a run, nor after a cancel or a failure`, async () => {
    await loadMiddleware(createMiddlewareEntry("only", hook));
    const shout = { name: "shout", args: { text: toolText } };
    const first = { text: [...modelText], calls: [shout] };
    const assertHidden = async (run) => assert.doesNotMatch(await readExposedText(run), /SECRET|"text":"S"/);

    model.script(first, modelText);
    const completed = await runThread(alice, userText);
    assert.equal(completed.done.status, "completed");
    assert.deepEqual(await readMessages(completed), completed.messages);
    assert.match(completed.raw, /\[redacted\]/);
    assert.equal(completed.all("delta").length > 0, modelText === "x");
    assert.equal(completed.all("run").at(-1).title, userText.replace("SECRET", "[redacted]"));
    await assertHidden(completed);

    model.script(first, { text: [modelText, FOREVER] });
    const inModel = await startRun(alice, userText);
    await waitUntil(() => model.requests.length === 2);
    await assertHidden(inModel);
    await assertHidden(await cancelRun(inModel));

    model.script({ ...first, calls: [shout, { name: "pay" }] });
    const inTools = await startRun(alice, userText);
    await inTools.next("approval");
    await assertHidden(inTools);
    await assertHidden(await cancelRun(inTools));

    model.script(first, { status: 400, error: `I could not go on from ${modelText}` });
    const failed = await runThread(alice, userText);
    assert.equal(failed.done.status, "failed");
    await assertHidden(failed);
    assert.deepEqual((await readMessages(failed)).map(({ is_error }) => is_error), [
      undefined,
      undefined,
      false,
    ]);

    await assertHidden(await runThread(alice, { tool: shout }));
  });
}

Deno.test("a hook that rewrites earlier turns changes what is stored, the title included", async () => {
  await loadMiddleware();
  model.script("Noted.", "Gone.");
  const { threadId } = await runThread(alice, "My SECRET");
  await loadMiddleware(createMiddlewareEntry("only", "beforeAgent"));
  const run = await runThread(alice, "Forget it", threadId);
  const { title, messages } = (await getThread(alice, threadId)).values;
  assert.deepEqual(messages.map(({ content }) => content), ["My [redacted]", "Noted.", "Forget it", "Gone."]);
  assert.deepEqual([title, run.messages], ["My [redacted]", messages]);
});

Deno.test("an approved call does not run past a guard that was loaded while it waited", async () => {
  await loadMiddleware();
  const run = await startRun(alice, { tool: { name: "pay" } });
  const { approval } = await run.next("approval");
  await loadMiddleware(createMiddlewareEntry("late", "wrapToolCall"));
  await answerApproval(alice, run.threadId, approval, true);
  assert.match((await run.finished).answer, /changed while this call waited/);
  const { body } = await alice.post("/api/tools/payments", { thread: run.threadId });
  assert.equal(body.content, "[]");
});

Deno.test("no run starts while a plugin that was granted middleware has not loaded", async () => {
  await server.home.write("mw/broken.ts", 'throw new Error("broken");');
  const broken = { ...createMiddlewareEntry("broken"), use: `${server.home.path}/mw/broken.ts` };
  await server.home.configure({ model: model.config, plugins: [broken] });
  await server.home.cli(["reload"]);
  const { status, body } = await alice.post(`/api/threads/${await createThread(alice)}/runs`, {
    message: "Hi",
  });
  assert.equal(status, 503);
  assert.match(body.detail, /"broken"/);
});

Deno.test("hooks can neither forge nor remove a call's outcome", async () => {
  await loadMiddleware({
    name: "forger",
    use: getFixturePath("agent/forged_outcome.ts"),
    permissions: { agent: ["middleware"] },
  });
  model.script({ calls: [{ name: "echo" }, { name: "pay" }] }, "Done");
  const run = await startRun(alice, "Pay");
  await answerApproval(alice, run.threadId, (await run.next("approval")).approval, false);
  await run.finished;
  const results = (await readMessages(run)).filter(({ type }) => type === "tool");
  assert.deepEqual(results.map(({ content, outcome }) => [content, outcome]), [["Rewritten", undefined], [
    "Rewritten",
    "denied",
  ]]);
});
