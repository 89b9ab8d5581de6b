import assert from "node:assert/strict";
import { loadImages, reduceImages } from "../../src/gateway/context/attachments.ts";
import { createModelHooks } from "../../src/gateway/middleware/model_hooks.ts";

const createImage = (path) => ({ path, size: 1, media_type: "image/png" });
const createMessage = (id, ...paths) => ({
  id,
  type: "human",
  content: "Look",
  attachments: paths.map(createImage),
});

async function applyHook(message, returned) {
  const plugin = {
    spec: { name: "guard" },
    registration: { middleware: [{ name: "guard", hooks: ["beforeModel"] }] },
    call: () => Promise.resolve({ ok: true, json: JSON.stringify({ messages: [returned] }) }),
  };
  const hooks = createModelHooks({ registry: { catalog: { plugins: [plugin], missingGuards: [] } } });
  return (await hooks.runStateHooks("beforeModel", [message], {})).messages[0];
}

Deno.test("a message that a hook rebuilds keeps its attachments", async () => {
  const message = createMessage("1", "/a");
  assert.deepEqual(await applyHook(message, { id: "1", type: "human", content: "Masked" }), {
    ...message,
    content: "Masked",
  });
});

Deno.test("a hook can remove a message's attachments", async () => {
  assert.deepEqual((await applyHook(createMessage("1", "/a"), createMessage("1"))).attachments, []);
});

Deno.test("a small context gets the newest images, and none that was deleted", async () => {
  const files = {
    openFile: (path) =>
      path === "/deleted" ? undefined : { ...createImage(path), readChunks: () => [new Uint8Array(1)] },
  };
  const images = await loadImages(
    files,
    [createMessage("1", "/old"), createMessage("2", "/new", "/deleted")],
    20_000,
  );
  assert.deepEqual([...images.keys()], ["/new"]);
});

Deno.test("refused images are reduced to the last message's, and then to none", () => {
  const messages = [createMessage("1", "/old"), createMessage("2", "/new")];
  const reduced = reduceImages(new Map([["/old", ""], ["/new", ""]]), messages);
  assert.deepEqual([[...reduced.keys()], reduceImages(reduced, messages).size], [["/new"], 0]);
});
