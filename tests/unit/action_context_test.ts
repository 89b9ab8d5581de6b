/** What a plugin's conversation action is told about an answer that the run did not finish. */
import assert from "node:assert/strict";
import bookmarks from "../../plugins/bookmarks/ui/index.mjs";
import notes from "../../plugins/notes/client.mjs";
import { createActionServices } from "../../src/web/plugin_api/services.ts";
import { createActionContext } from "../../src/web/plugin_host/visible_messages.ts";

const QUESTION = { id: "1", type: "human", content: "Why?" };
const ANSWER = { id: "2", type: "ai", content: "Because" };
const ANNOUNCEMENT = { ...ANSWER, tool_calls: [{ id: "call", name: "ls", args: {} }] };
const TOOL_RESULT = { id: "3", type: "tool", content: "a.md" };

function createAction(...messages) {
  const context = createActionContext({ status: "idle", values: { title: "Title", messages } });
  const toasts = [];
  const bridge = {
    callBackend: () => Promise.resolve({}),
    showMessage: (text) => Promise.resolve(toasts.push(text)),
  };
  return {
    context,
    toasts,
    services: createActionServices(bridge, context, new AbortController().signal, []),
  };
}

Deno.test("an interrupted answer is marked as incomplete", async () => {
  const { context, services } = createAction(QUESTION, { ...ANSWER, incomplete: true });
  assert.deepEqual(await services.latestVisibleAnswer(context), {
    id: "2",
    text: "Because",
    incomplete: true,
  });
  assert.match(await services.conversationText(context), /## Assistant \(incomplete\)\n\nBecause$/);
});

Deno.test("text that announces tool calls is incomplete unless an answer follows", () => {
  const listMarks = (...messages) =>
    createAction(QUESTION, ...messages).context.messages.map(({ incomplete }) => incomplete === true);
  assert.deepEqual(listMarks(ANNOUNCEMENT, TOOL_RESULT), [false, true]);
  assert.deepEqual(listMarks(ANNOUNCEMENT, TOOL_RESULT, QUESTION), [false, true, false]);
  assert.deepEqual(listMarks(ANNOUNCEMENT, TOOL_RESULT, ANSWER), [false, false, false]);
});

for (const [name, module] of Object.entries({ bookmarks, notes })) {
  Deno.test(`${name} says whether the answer that it saved is incomplete`, async () => {
    for (const incomplete of [true, undefined]) {
      const { context, services, toasts } = createAction(QUESTION, { ...ANSWER, incomplete });
      await module.conversationActions({}, "en-US").actions[0].execute(context, services);
      assert.deepEqual(toasts, [
        `Saved to your ${name}${incomplete ? ", but this answer is incomplete" : ""}.`,
      ]);
    }
  });
}
