import assert from "node:assert/strict";
import { startLimitedServer } from "../support/context.ts";
import { getThread, runThread } from "../support/threads.ts";

let setup;

Deno.test.beforeAll(async () => {
  setup = await startLimitedServer({ pluginConfig: { middleware: ["commands"] } });
});
Deno.test.beforeEach(() => setup.model.script());
Deno.test.afterAll(() => setup[Symbol.asyncDispose]());

Deno.test("transformRequest changes the instructions and tools, and the answer still streams", async () => {
  setup.replies = [{ text: ["One", " two"] }];
  const run = await runThread(setup.alice, "hello");
  const [{ body, tools }] = setup.model.requests;
  assert.deepEqual([body.messages.map(({ content }) => content), tools], [["Be brief.", "hello"], ["ls"]]);
  assert.deepEqual(run.all("delta").map(({ text }) => text), ["One", " two"]);
});

Deno.test("a request that is edited in place is sent as edited, and not stored", async () => {
  const { threadId } = await runThread(setup.alice, "mutate");
  assert.match(setup.getLastPrompt(), /"mutated"/);
  assert.equal((await getThread(setup.alice, threadId)).values.messages[0].content, "mutate");
});

const FAILURES = {
  throw: /^transformRequest of middleware "commands" \(plugin "context"\) failed\.$/,
  misspell: /may have only instructions, messages and tools/,
  flood: /more than 20000 messages/,
};
for (const [command, detail] of Object.entries(FAILURES)) {
  Deno.test(`transformRequest fails closed: ${command}`, async () => {
    const { done } = await runThread(setup.alice, command);
    assert.match(done.detail, detail);
    assert.deepEqual([done.status, setup.model.requests], ["failed", []]);
  });
}
