import assert from "node:assert/strict";
import { startLimitedServer } from "../support/context.ts";
import { createThread, getThread, runThread } from "../support/threads.ts";

Deno.test("an edit before a summary continues without it, and restoring the version brings it back", async () => {
  await using setup = await startLimitedServer({ settings: { context_tokens: 8000 } });
  const { alice } = setup;
  const threadId = await createThread(alice);
  for (let turn = 0; turn < 8; turn++) await runThread(alice, `turn-${turn} ${"x".repeat(3000)}`, threadId);
  const { messages } = (await getThread(alice, threadId)).values;
  assert(messages.findIndex(({ summary }) => summary) > 2);

  await runThread(alice, { message: "edited", from_message_id: messages[2].id }, threadId);
  assert.deepEqual(setup.getLastPrompt().match(/turn-\d|edited|THE SUMMARY/g), ["turn-0", "edited"]);

  const { versions: [{ version_id }] } = await getThread(alice, threadId);
  await alice.post(`/api/threads/${threadId}/versions/${version_id}/restore`);
  assert.deepEqual((await getThread(alice, threadId)).values.messages, messages);
  const retried = await runThread(alice, { retry: true }, threadId);
  assert.match(setup.getLastPrompt(), /THE SUMMARY.*turn-7/);
  assert.deepEqual(retried.messages, (await getThread(alice, threadId)).values.messages);
});
