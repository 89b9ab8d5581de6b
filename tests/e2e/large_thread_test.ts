import assert from "node:assert/strict";
import { startLimitedServer } from "../support/context.ts";
import { getThread, joinRun, runThread } from "../support/threads.ts";

/** 600 KB, so that the messages of all runs exceed 16 MiB. */
const MESSAGE = "长".repeat(200_000);
const RUN_COUNT = 29;
let setup, threadId;

Deno.test.beforeAll(async () => {
  setup = await startLimitedServer({ settings: { context_tokens: 8000 } });
  setup.model.otherwise = { status: 503 };
  for (let index = 0; index < RUN_COUNT; index++) {
    ({ threadId } = await runThread(setup.alice, MESSAGE, threadId));
  }
});
Deno.test.afterAll(() => setup[Symbol.asyncDispose]());

Deno.test("failed runs cannot grow a thread's unsummarized part without limit", async () => {
  assert((await getThread(setup.alice, threadId)).values.messages[0].summary);
});

Deno.test("the pages of a large thread hold each of its messages once", async () => {
  const last = await getThread(setup.alice, threadId);
  const { body: first } = await setup.alice.get(`/api/threads/${threadId}?before=${last.earlier_messages}`);
  assert.deepEqual([first.values.messages.length, first.earlier_messages], [
    last.earlier_messages,
    undefined,
  ]);
  const messages = [...first.values.messages, ...last.values.messages];
  assert.equal(messages.filter(({ hidden }) => !hidden).length, RUN_COUNT);
});

Deno.test("a client that joins a large thread gets its last page", async () => {
  const { messages } = await (await joinRun(setup.alice, threadId)).finished;
  assert.deepEqual(messages, (await getThread(setup.alice, threadId)).values.messages);
});

Deno.test("an invalid page index is refused", async () => {
  assert.equal((await setup.alice.get(`/api/threads/${threadId}?before=-1`)).status, 422);
});
