import assert from "node:assert/strict";
import { PROVIDER_NAMES, startProvider } from "../support/providers/mod.ts";
import { getFixturePath, startBulkhead } from "../support/server.ts";
import { getThread, runThread, TOOLS } from "../support/threads.ts";

const SCHEMAS = { name: "schemas", use: getFixturePath("agent/schemas.ts") };
const CALLS = [{ name: "echo", args: { n: 1 } }, { name: "echo", args: { n: 2 } }];
/** The body fields that `reasoning_effort: low` sets. */
const EFFORT_PATTERNS = {
  "openai": /"reasoning":\{"effort":"low"\}/,
  "anthropic": /"effort":"low"/,
  "google": /"thinkingLevel":"low"/,
  "azure": /"reasoning":\{"effort":"low"\}/,
  "deepseek": /"reasoning_effort":"low"/,
  "openai-compatible": /"reasoning_effort":"low"/,
};

let mocks, server, alice;

function createConfig(instructions = "Be brief.") {
  const options = { reasoning_effort: "low" };
  return {
    models: Object.fromEntries(PROVIDER_NAMES.map((name) => [name, { ...mocks[name].config, options }])),
    agents: { default: { instructions } },
    plugins: [TOOLS, SCHEMAS],
  };
}

Deno.test.beforeAll(async () => {
  mocks = Object.fromEntries(PROVIDER_NAMES.map((name) => [name, startProvider(name)]));
  server = await startBulkhead({ config: createConfig() });
  alice = server.as("alice");
});
Deno.test.afterAll(async () => {
  await server[Symbol.asyncDispose]();
  for (const mock of Object.values(mocks)) mock[Symbol.dispose]();
});

function runScript(model, replies, threadId = undefined) {
  mocks[model].script(...replies);
  return runThread(alice, { message: "Hello", model }, threadId);
}

/** Runs a round of parallel calls and an answer, which must arrive. */
async function runToolTurn(model, threadId = undefined) {
  const run = await runScript(model, [{ text: "Looking.", calls: CALLS }, { text: "All done." }], threadId);
  assert.deepEqual([run.done, run.answer], [{ type: "done", status: "completed" }, "All done."]);
  return run;
}

const countThoughts = (body) => JSON.stringify(body).split("THOUGHT").length - 1;

for (const model of PROVIDER_NAMES) {
  Deno.test(`${model}: an answer is streamed`, async () => {
    const run = await runScript(model, [{ text: "Hi there" }]);
    assert.deepEqual(run.all("delta").map(({ text }) => text).join(""), "Hi there", run.done.detail);
    assert.equal(run.answer, "Hi there");
  });

  Deno.test(`${model}: parallel calls are run`, async () => {
    const { messages } = await runToolTurn(model);
    const results = messages.filter(({ type }) => type === "tool");
    assert.deepEqual(results.map(({ content }) => JSON.parse(content)), [{ n: 1 }, { n: 2 }]);
  });

  Deno.test(`${model}: reasoning is sent back in later steps and runs, and never to a client`, async () => {
    const run = await runToolTurn(model);
    await runToolTurn(model, run.threadId);
    assert.deepEqual([mocks[model].requests.map(countThoughts), mocks[model].refusals], [[2, 3], []]);
    assert.equal(countThoughts([run.raw, await getThread(alice, run.threadId)]), 0);
  });

  Deno.test(`${model}: each request begins with the whole of the previous one`, async () => {
    await runToolTurn(model, (await runToolTurn(model)).threadId);
    const [first, second] = mocks[model].requests.map((body) =>
      JSON.parse(JSON.stringify(body), (key, value) => key === "cache_control" ? undefined : value)
    );
    const key = ["messages", "input", "contents"].find((key) => key in first);
    assert.deepEqual({ ...second, [key]: second[key].slice(0, first[key].length) }, first);
  });

  Deno.test(`${model}: the config's options are sent`, async () => {
    await runScript(model, [{ text: "Hi" }]);
    assert.match(JSON.stringify(mocks[model].requests[0]), EFFORT_PATTERNS[model]);
  });

  Deno.test(`${model}: an error keeps the provider's reason, and the thread continues`, async () => {
    const { done, threadId } = await runScript(model, [{ status: 403, message: "Region not supported" }]);
    assert.match(done.detail, /denied access \(HTTP 403\).*said: Region not supported$/);
    await runToolTurn(model, threadId);
  });

  Deno.test(`${model}: a thread continues after the tool picker`, async () => {
    const { threadId, done } = await runThread(alice, { tool: { name: "echo", args: {} } });
    assert.equal(done.status, "completed");
    await runToolTurn(model, threadId);
  });

  Deno.test(`${model}: a union schema is offered, and arguments are validated against the original`, async () => {
    const calls = [{ name: "union", args: { id: 1 } }, { name: "union", args: {} }];
    const { messages } = await runScript(model, [{ calls }, { text: "Done" }]);
    assert.match(JSON.stringify(mocks[model].requests[0].tools), /"name":"union"/);
    assert.deepEqual(messages.filter(({ type }) => type === "tool").map(({ is_error }) => is_error), [
      false,
      true,
    ]);
  });
}

Deno.test("each provider's rejection of a tool is logged once, with its plugin", async () => {
  for (const model of PROVIDER_NAMES) await runToolTurn(model);
  const entries = server.readLogs().filter((entry) => /rejected a tool/.test(JSON.stringify(entry)));
  assert.deepEqual(
    entries.map(({ tool, plugin }) => [tool, plugin]),
    PROVIDER_NAMES.map(() => ["unsupported", "schemas"]),
  );
});

Deno.test("one thread moves through every provider, and back", async () => {
  let threadId;
  for (const model of [...PROVIDER_NAMES, ...PROVIDER_NAMES]) {
    ({ threadId } = await runToolTurn(model, threadId));
  }
});

Deno.test("Claude answers after the tools change, and its new thinking is sent back", async () => {
  const { threadId } = await runToolTurn("anthropic");
  await alice.tool("add_tool", {});
  await runToolTurn("anthropic", threadId);
  assert.match(mocks.anthropic.refusals.join(), /bound to a different/);
  await runToolTurn("anthropic", threadId);
  assert.deepEqual([mocks.anthropic.requests.map(countThoughts), mocks.anthropic.refusals], [[2, 3], []]);
});

Deno.test("Claude answers after a reload changes the instructions", async () => {
  const { threadId } = await runToolTurn("anthropic");
  await server.home.configure(createConfig("Be thorough."));
  await server.home.run(["reload"]);
  await runToolTurn("anthropic", threadId);
  assert.equal(mocks.anthropic.requests[0].system[0].text, "Be thorough.");
});

Deno.test("a leading think block reaches no client, and a later tag is text", async () => {
  const answer = 'Models wrap thoughts in a "<think>" tag.\n```\n<think>a</think>\n```';
  const run = await runScript("openai-compatible", [{ text: `<think>SECRET</think>\n${answer}` }]);
  assert.deepEqual([run.all("delta").map(({ text }) => text).join(""), run.answer], [answer, answer]);
  assert.doesNotMatch(JSON.stringify(await getThread(alice, run.threadId)), /SECRET/);
});
