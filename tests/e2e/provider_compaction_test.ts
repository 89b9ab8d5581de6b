/** Compaction, tool search and skills together, against the mocks that enforce each provider's rules. */
import assert from "node:assert/strict";
import { createContextEntry } from "../support/context.ts";
import { PROVIDER_NAMES, startProvider } from "../support/providers/mod.ts";
import { startBulkhead } from "../support/server.ts";
import { getThread, runThread } from "../support/threads.ts";

const CONTEXT_TOKENS = 8000;
const SKILL_COUNT = 40;
const LARGE_CALL = { name: "repeat", args: { text: "x", count: 60_000 } };

let mocks, server, alice, skillsDirectory;

Deno.test.beforeAll(async () => {
  skillsDirectory = await Deno.realPath(await Deno.makeTempDir());
  for (let index = 0; index < SKILL_COUNT; index++) {
    await Deno.mkdir(`${skillsDirectory}/skill-${index}`);
    await Deno.writeTextFile(
      `${skillsDirectory}/skill-${index}/SKILL.md`,
      `---\nname: skill-${index}\ndescription: ${"Does a task. ".repeat(70)}\n---\nSteps.`,
    );
  }
  mocks = Object.fromEntries(PROVIDER_NAMES.map((name) => [name, startProvider(name)]));
  const settings = { context_tokens: CONTEXT_TOKENS, max_retries: 0 };
  server = await startBulkhead({
    config: {
      models: Object.fromEntries(
        PROVIDER_NAMES.map((name) => [name, { ...mocks[name].config, ...settings }]),
      ),
      plugins: [createContextEntry({ middleware: ["seed"], toolCount: 200 })],
      skills: [skillsDirectory],
    },
  });
  alice = server.as("alice");
});
Deno.test.afterAll(async () => {
  await server[Symbol.asyncDispose]();
  for (const mock of Object.values(mocks)) mock[Symbol.dispose]();
  await Deno.remove(skillsDirectory, { recursive: true });
});

/** Requests beyond `replies` are answered with "Done". */
async function runToCompletion(model, message, replies = [], threadId = undefined) {
  mocks[model].script(...replies, ...Array(10).fill({ text: "Done" }));
  const run = await runThread(alice, { message, model }, threadId);
  assert.deepEqual([run.done, run.answer], [{ type: "done", status: "completed" }, "Done"]);
  return run;
}

for (const model of PROVIDER_NAMES) {
  Deno.test(`${model}: signed turns survive a tool search, excerpts and a summary`, async () => {
    const { threadId } = await runToCompletion(model, "Hello", [
      { calls: [{ name: "search_available_tools", args: { query: "repeat" } }] },
      { calls: [LARGE_CALL, LARGE_CALL] },
    ]);
    const largeArguments = { name: "repeat", args: { text: "y".repeat(30_000), count: 0 } };
    await runToCompletion(model, "More", [{ calls: [largeArguments] }], threadId);
    await runToCompletion(model, "seed 20 1000", [], threadId);
    assert((await getThread(alice, threadId)).values.messages.some(({ summary }) => summary));
    await runToCompletion(model, "Again", [{ calls: [{ name: "item_1", args: {} }] }], threadId);
    assert.deepEqual(mocks[model].refusals.filter((refusal) => !/bound to a different/.test(refusal)), []);
  });
}

Deno.test("a step's usage includes its summary requests", async () => {
  const { messages } = await runToCompletion("openai", "seed 20 1000");
  const requestCount = mocks.openai.requests.length;
  assert(requestCount > 1);
  assert.equal(messages.at(-1).usage.input_tokens, 100 * requestCount);
});

Deno.test("many skills are all listed within a small context", async () => {
  await runToCompletion("deepseek", "Hello");
  const [request] = mocks.deepseek.requests;
  assert.equal(request.messages[0].content.match(/^- skill-\d+: Does a task/gm).length, SKILL_COUNT);
  assert(JSON.stringify(request).length < 3 * CONTEXT_TOKENS);
});

Deno.test("compactions that an outage discards leave one history file", async () => {
  let threadId;
  for (const message of ["seed 20 1000", "Retry", "Retry"]) {
    mocks.openai.script();
    const run = await runThread(alice, { message, model: "openai" }, threadId);
    assert.equal(run.done.status, "failed");
    threadId = run.threadId;
  }
  const { answer } = await runThread(
    alice,
    { tool: { name: "ls", args: { path: "/conversation_history" } } },
    threadId,
  );
  assert.equal(answer.match(/\.md/g).length, 1);
});
