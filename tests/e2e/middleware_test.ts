import assert from "node:assert/strict";
import { startModel } from "../support/model.ts";
import { reloadBySignal } from "../support/reload.ts";
import { getFixturePath, startBulkhead, waitUntil } from "../support/server.ts";
import { answerApproval, createThread, getThread, runThread, startRun } from "../support/threads.ts";
import {
  assertToolFails,
  assertToolSucceeds,
  connectMcp,
  createToolFixtureEntry,
  readMarks,
  REVISIONS,
} from "../support/tools.ts";

const permissions = { agent: ["middleware"] };
let config, server, model, alice;
const countMarks = async (label) => (await readMarks(server)).filter((each) => each === label).length;
const takeTrace = async () => (await alice.action("acme.hooks", "trace")).body;

Deno.test.beforeAll(async () => {
  model = startModel();
  config = {
    model: model.config,
    agents: { default: { tool_groups: ["extensions", "files"] }, unrestricted: {} },
    plugins: [
      createToolFixtureEntry("kit"),
      ...["outer", "inner"].map((name) => ({
        name,
        use: getFixturePath(`tools/guard.ts:${name}`),
        permissions,
      })),
      createToolFixtureEntry("hooks", { permissions }),
    ],
  };
  server = await startBulkhead({ config });
  alice = server.as("alice");
});

Deno.test.afterAll(async () => {
  await server[Symbol.asyncDispose]();
  await model[Symbol.asyncDispose]();
});

/** Reloads with `overrides` of the config. Disposing of the result restores the config. */
async function overrideConfig(overrides) {
  await reloadBySignal(server, { ...config, ...overrides });
  return { [Symbol.asyncDispose]: () => reloadBySignal(server, config) };
}

/** Makes the same call through the agent, HTTP and MCP, and returns the three error texts. */
async function collectErrorsFromAllInterfaces(args) {
  model.script({ calls: [{ name: "mark", args }] }, (request) => request.results[0]);
  const texts = [(await runThread(alice, "Go.")).answer, await assertToolFails(alice, "mark", args)];
  await using mcp = await connectMcp(server, alice, REVISIONS[1]);
  const { content, isError } = await mcp.callTool({ name: "mark", arguments: args });
  assert.equal(isError, true);
  return [...texts, content[0].text];
}

Deno.test("a vetoed tool does not run through the agent, HTTP or MCP", async () => {
  assert.deepEqual(
    await collectErrorsFromAllInterfaces({ label: "vetoed", inner: "veto" }),
    Array(3).fill("Vetoed."),
  );
  assert.equal(await countMarks("vetoed"), 0);
  assert.equal((await server.waitForLog(/"outcome":"vetoed"/)).tool, "mark");
  assert.equal(await assertToolFails(alice, "ls", { outer: "veto" }), "Vetoed.");
});

Deno.test("a tool does not run through the agent, HTTP or MCP when its guard crashes", async () => {
  const failure = 'wrapToolCall of middleware "guard" (plugin "inner") failed.';
  assert.deepEqual(
    await collectErrorsFromAllInterfaces({ label: "crashed", inner: "crash" }),
    Array(3).fill(failure),
  );
  assert.equal(await countMarks("crashed"), 0);
  await assertToolSucceeds(alice, "mark", { label: "recovered" });
});

Deno.test("a guard that throws or returns an invalid value blocks the tool, and only a PublicError shows its text", async () => {
  const expected = {
    throw: /\(plugin "outer"\) failed\.$/,
    public: /^Not on Sundays\.$/,
    nothing: /returned an invalid value: a tool's result must be an object/,
    garbage: /returned an invalid value: content must be a string/,
    bad_next: /called next with an invalid value: args must be an object/,
  };
  for (const [outer, text] of Object.entries(expected)) {
    assert.match(await assertToolFails(alice, "mark", { label: "unguarded", outer }), text);
  }
  assert.equal(await countMarks("unguarded"), 0);
});

Deno.test("guards of the same name both run, the first outermost", async () => {
  assert.equal(
    await assertToolSucceeds(alice, "echo", { outer: "trace", inner: "trace" }),
    'outer(inner({"outer":"trace","inner":"trace","seen":["outer","inner"]}))',
  );
});

Deno.test("a guard sees the user's id and a file tool's canonical path", async () => {
  const admin = server.as("admin");
  const { call, principal } = JSON.parse(
    await assertToolSucceeds(admin, "read_file", { file_path: "a//./b.md/", outer: "show" }),
  );
  assert.equal(call.args.file_path, "/a/b.md");
  const userId = (await admin.get("/api/auth/me")).body.user_id;
  assert.deepEqual(principal, { userId, isAdmin: false, isInternal: false, roles: [] });
});

Deno.test("a guard may call next 8 times and no more", async () => {
  await assertToolSucceeds(alice, "mark", { label: "eight", outer: "retry", times: 8 });
  await assertToolFails(alice, "mark", { label: "nine", outer: "retry", times: 9 });
  assert.deepEqual([await countMarks("eight"), await countMarks("nine")], [8, 8]);
});

Deno.test("a promise from next that a guard has returned still settles for the guard", async () => {
  const first = await assertToolSucceeds(alice, "mark", { label: "remembered", outer: "remember" });
  assert.equal(await assertToolSucceeds(alice, "mark", { label: "remembered", outer: "remember" }), first);
  assert.equal(await countMarks("remembered"), 1);
});

Deno.test("a guard that blocks its thread after calling next times out, and its process is killed", async () => {
  const limits = { timeout_seconds: 1 };
  const plugins = config.plugins.map((entry) => entry.name === "outer" ? { ...entry, limits } : entry);
  await using _override = await overrideConfig({ plugins });
  assert.match(await assertToolFails(alice, "mark", { label: "frozen", outer: "freeze" }), /timed out/);
  await server.waitForLog(/did not answer for 1 s/);
});

Deno.test("a call that a guard renames is subject to the new tool's groups and approval", async () => {
  model.script("Listed.");
  await runThread(alice, { message: "List the tools.", agent: "unrestricted" });
  const hiddenTool = model.requests[0].tools.find((name) => name.includes("_hidden_"));
  assert(hiddenTool);
  const createRenameArgs = (to) => ({ label: "renamed", outer: "rename", to });
  assert.match(await assertToolFails(alice, "echo", createRenameArgs("risky")), /needs a person's approval/);
  assert.match(
    await assertToolFails(alice, "echo", createRenameArgs(hiddenTool)),
    /^Unknown tool/,
  );
  assert.equal(await countMarks("renamed"), 0);

  const run = await startRun(alice, { tool: { name: "echo", args: createRenameArgs("risky") } });
  const { approval } = await run.next("approval");
  assert.equal(approval.call.name, "risky");
  await answerApproval(alice, run.threadId, approval, true);
  await run.finished;
  assert.equal(await countMarks("renamed"), 1);
});

Deno.test("a tool that is still running when its guard ends is cancelled", async () => {
  const result = assertToolSucceeds(alice, "wait", { label: "orphan", outer: "abandon" });
  await waitUntil(() => countMarks("orphan started"));
  await alice.action("guard.outer", "release");
  assert.equal(await result, "Left early.");
  await waitUntil(() => countMarks("orphan aborted"));
});

Deno.test("an approval that is still open when its guard ends is withdrawn", async () => {
  const run = await startRun(alice, {
    tool: { name: "risky", args: { label: "withdrawn", outer: "abandon" } },
  });
  const { approval } = await run.next("approval");
  await alice.action("guard.outer", "release");
  await run.finished;
  assert.equal((await answerApproval(alice, run.threadId, approval, true)).status, 404);
  assert.equal(await countMarks("withdrawn"), 0);
});

Deno.test("an approval runs nothing once a reload has taken the tool from the agent", async () => {
  const run = await startRun(alice, { tool: { name: "risky", args: { label: "outdated" } } });
  const { approval } = await run.next("approval");
  await using _override = await overrideConfig({
    agents: { ...config.agents, default: { tool_groups: ["files"] } },
  });
  await answerApproval(alice, run.threadId, approval, true);
  assert.match((await run.finished).raw, /removed or replaced while it waited/);
  assert.equal(await countMarks("outdated"), 0);
});

/** Runs a message that contains a command for hooks.ts, and returns the run with the hooks that it called. */
async function runHookCommand(message, ...replies) {
  await takeTrace();
  model.script(...replies);
  return Object.assign(await runThread(alice, message), { trace: await takeTrace() });
}

Deno.test("before-hooks and wraps run in load order, and after-hooks in reverse", async () => {
  const listInLoadOrder = (hook) => [`first.${hook}`, `second.${hook}`];
  assert.deepEqual((await runHookCommand("Hi.", "Hello.")).trace, [
    ...["beforeAgent", "beforeModel", "wrapModelCall"].flatMap(listInLoadOrder),
    ...["afterModel", "afterAgent"].flatMap((hook) => listInLoadOrder(hook).reverse()),
  ]);
});

Deno.test("a stop before the model ends the run there, and a stop after it skips no other hook", async () => {
  const before = await runHookCommand("first beforeModel stop", "Hello.");
  assert.deepEqual([before.done.status, before.done.detail, model.requests], ["stopped", "Over budget.", []]);
  assert.ok(!before.trace.includes("second.beforeModel"));
  const after = await runHookCommand("second afterModel stop", "Hello.");
  assert.equal(after.done.status, "stopped");
  assert.ok(after.trace.includes("first.afterModel"));
});

Deno.test("rewritten messages are what the model gets and what is stored", async () => {
  const { threadId } = await runHookCommand("first beforeAgent add", "Hello.");
  assert.match(JSON.stringify(model.requests[0].body.messages.at(-1)), /Added\./);
  const [, added] = (await getThread(alice, threadId)).values.messages;
  assert.deepEqual(added, { id: added.id, type: "human", content: "Added.", hidden: true });
});

Deno.test("a hook that fails before the model keeps it from being called", async () => {
  const commands = [
    "beforeAgent throw",
    "beforeModel misspell",
    "beforeModel garbage",
    "wrapModelCall throw",
  ];
  for (const command of commands) {
    const { done, raw } = await runHookCommand(`second ${command}`, "Hello.");
    assert.deepEqual([done.status, model.requests], ["failed", []]);
    assert.match(done.detail, /of middleware "second" \(plugin "hooks"\)/);
    assert.doesNotMatch(raw, /private detail/);
  }
});

Deno.test("an answer whose after-hook fails is neither streamed nor stored", async () => {
  for (const hook of ["afterModel", "afterAgent"]) {
    const { done, raw, threadId } = await runHookCommand(`first ${hook} throw`, "Unchecked.");
    assert.equal(done.status, "failed");
    assert.doesNotMatch(raw + JSON.stringify(await getThread(alice, threadId)), /Unchecked/);
  }
});

Deno.test("wrapModelCall may change the request", async () => {
  await runHookCommand("first wrapModelCall instruct", "Yes.");
  assert.deepEqual([model.requests[0].body.messages[0].content, model.requests[0].tools], ["Be brief.", []]);
});

Deno.test("wrapModelCall may answer without calling the model", async () => {
  assert.equal((await runHookCommand("first wrapModelCall cache")).answer, "From the cache.");
  assert.deepEqual(model.requests, []);
});

Deno.test("wrapModelCall may recover from the model's failure", async () => {
  const { answer } = await runHookCommand("first wrapModelCall recover", { status: 400 }, "Second try.");
  assert.equal(answer, "Second try.");
});

Deno.test("a model failure that wrapModelCall does not catch keeps its message", async () => {
  assert.match((await runHookCommand("Hi.", { status: 400 })).done.detail, /HTTP 400/);
});

Deno.test("while a plugin granted middleware has not loaded, nothing runs and the error names it", async () => {
  await server.home.write("policy.ts", "export function install() { throw new Error('bad policy'); }");
  const plugins = [...config.plugins, { name: "policy", use: "./policy.ts", permissions }];
  await using _override = await overrideConfig({ plugins });
  const marks = await readMarks(server);
  const run = await alice.post(`/api/threads/${await createThread(alice)}/runs`, { message: "Hi." });
  for (const { status, body } of [run, await alice.tool("mark", { label: "http" })]) {
    assert.equal(status, 503);
    assert.match(body.detail, /"policy"/);
  }
  for (const revision of REVISIONS) {
    await using mcp = await connectMcp(server, alice, revision);
    const { content, isError } = await mcp.callTool({ name: "mark", arguments: { label: revision } });
    assert.equal(isError, true);
    assert.match(content[0].text, /"policy"/);
  }
  assert.deepEqual(await readMarks(server), marks);
});
