import assert from "node:assert/strict";
import { createBuiltinEntry } from "../support/iframes.ts";
import { startBulkhead } from "../support/server.ts";

let server;
Deno.test.beforeAll(async () => {
  server = await startBulkhead({ config: { plugins: [createBuiltinEntry("bookmarks")] } });
});
Deno.test.afterAll(() => server[Symbol.asyncDispose]());

const callAction = (action, payload, user = "alice") =>
  server.as(user).action("community.bookmarks", action, payload);
const getStatus = async (...args) => (await callAction(...args)).status;

async function assertActionSucceeds(...args) {
  const { status, body } = await callAction(...args);
  assert.equal(status, 200, JSON.stringify(body));
  return body;
}

const createPayload = (fields = {}) => ({
  thread_id: "thread",
  message_id: crypto.randomUUID(),
  label: "Label",
  text: "Text",
  ...fields,
});
const saveBookmark = async (fields, user = "alice") =>
  (await assertActionSucceeds("save", createPayload(fields), user)).id;
const searchLabels = async (query) =>
  (await assertActionSucceeds("search", { query })).items.map(({ label }) => label);

Deno.test("a bookmark is saved, read, renamed and deleted", async () => {
  const saved = createPayload({ text: " Two\nlines <b>\0\ud800 " });
  const { id, ...rest } = await assertActionSucceeds("save", saved);
  assert.deepEqual(rest, {});
  const { created_at, ...read } = await assertActionSucceeds("get", { id });
  assert.deepEqual(read, { id, ...saved });
  assert.equal(new Date(created_at).toISOString(), created_at);
  assert.deepEqual(await assertActionSucceeds("rename", { id, label: "New" }), { id });
  assert.deepEqual(await assertActionSucceeds("get", { id }), { ...read, created_at, label: "New" });
  assert.deepEqual(await assertActionSucceeds("delete", { id }), { id });
  assert.equal(await getStatus("get", { id }), 422);
  assert.notEqual((await assertActionSucceeds("save", saved)).id, id);
});

Deno.test("saving one message many times at once makes one bookmark, and keeps its first text", async () => {
  const source = { thread_id: "a/b", message_id: "c", label: "Only once" };
  const ids = await Promise.all(Array.from({ length: 20 }, () => saveBookmark(source)));
  assert.equal(new Set(ids).size, 1);
  assert.equal(await saveBookmark({ ...source, label: "Changed" }), ids[0]);
  assert.deepEqual(await searchLabels("Only once"), ["Only once"]);
  assert.notEqual(await saveBookmark({ thread_id: "a", message_id: "b/c" }), ids[0]);
});

Deno.test("each field passes at its longest, in code points, and is refused one past it", async () => {
  const id = await saveBookmark();
  const limits = [
    ["save", createPayload(), { thread_id: 128, message_id: 256, label: 120, text: 12_000 }],
    ["rename", { id }, { label: 120 }],
    ["search", {}, { query: 200 }],
  ];
  for (const [action, base, fields] of limits) {
    for (const [field, length] of Object.entries(fields)) {
      assert.equal(await getStatus(action, { ...base, [field]: "😀".repeat(length) }), 200, field);
      assert.equal(await getStatus(action, { ...base, [field]: "x".repeat(length + 1) }), 422, field);
    }
  }
});

Deno.test("a payload with a missing, extra, blank or mistyped field is refused", async () => {
  const id = await saveBookmark();
  const payloads = {
    save: createPayload(),
    search: { query: "" },
    get: { id },
    rename: { id, label: "x" },
    delete: { id },
  };
  for (const [action, payload] of Object.entries(payloads)) {
    const invalidPayloads = Object.keys(payload).flatMap((field) => [
      { ...payload, [field]: undefined },
      { ...payload, [field]: undefined, other: "x" },
      { ...payload, [field]: 1 },
      ...field === "query" ? [] : [{ ...payload, [field]: " " }],
    ]);
    for (const invalidPayload of [...invalidPayloads, { ...payload, user_id: "bob" }]) {
      const { status, body } = await callAction(action, invalidPayload);
      assert.deepEqual(
        [status, body.detail],
        [422, "Invalid plugin action input."],
        JSON.stringify(invalidPayload),
      );
    }
    await assertActionSucceeds(action, payload);
  }
});

Deno.test("a missing id, or another user's, is refused and changes nothing", async () => {
  const own = await saveBookmark({ label: "Alice's own" });
  await saveBookmark({}, "admin");
  for (const id of [own, "missing", "\0", "\ud800"]) {
    assert.equal(await getStatus("get", { id }, "admin"), 422);
    assert.equal(await getStatus("rename", { id, label: "Taken" }, "admin"), 422);
    assert.equal(await getStatus("delete", { id }, "admin"), 422);
  }
  assert.deepEqual(await assertActionSucceeds("search", { query: "Alice's" }, "admin"), {
    items: [],
    total: 0,
  });
  assert.equal((await assertActionSucceeds("get", { id: own })).label, "Alice's own");
});

Deno.test("search is literal, ignores case, and looks only in the label and the text", async () => {
  const id = await saveBookmark({ thread_id: "haystack", label: "ÉCOLE", text: '100% a_b .* "q" ΟΔΟΣΤΡΩΜΑ' });
  for (const query of ["école", "0% A_B", ".*", '"q"', "οδος"]) {
    assert.deepEqual(await searchLabels(query), ["ÉCOLE"]);
  }
  for (const query of ["haystack", id, "1%b", "É.OLE", "created_at"]) {
    assert.deepEqual(await assertActionSucceeds("search", { query }), { items: [], total: 0 });
  }
});

Deno.test("search returns the ten newest and the total, and truncates text past 1000 characters", async () => {
  for (let n = 0; n < 12; n++) await saveBookmark({ label: `Series ${n}`, text: "😀".repeat(990 + n) });
  const { items, total } = await assertActionSucceeds("search", { query: "series" });
  assert.equal(total, 12);
  assert.deepEqual(
    items.map(({ label }) => label),
    [11, 10, 9, 8, 7, 6, 5, 4, 3, 2].map((n) => `Series ${n}`),
  );
  const excerpts = items.slice(0, 3).map(({ text, truncated }) => [[...text].length, truncated]);
  assert.deepEqual(excerpts, [[1000, true], [1000, false], [999, false]]);
  assert.deepEqual((await assertActionSucceeds("search", { query: "" })).items, items);
});

Deno.test("the longest bookmarks fit the result cap, whatever their characters", async () => {
  const tool = (await server.as("alice").get("/api/tools")).body.find(({ name }) =>
    /search_bookmarks/.test(name)
  );
  for (const [character, length] of [["😀", 12_000], ['"', 12_000], ["\x01", 10_239]]) {
    const text = character.repeat(length);
    const fields = { thread_id: character.repeat(128), label: character.repeat(120), text };
    let id;
    for (let n = 0; n < 10; n++) {
      id = await saveBookmark({ ...fields, message_id: n + character.repeat(255) });
    }
    assert.equal((await assertActionSucceeds("get", { id })).text, text);
    const found = await assertActionSucceeds("search", { query: character.repeat(200) });
    assert.deepEqual(
      found.items.map((item) => item.truncated && text.startsWith(item.text)),
      Array(10).fill(true),
    );
    assert.equal([...found.items[0].text].length, character === "\x01" ? 500 : 1000);
    const { body } = await server.as("alice").tool(tool.name, { query: character.repeat(200) });
    assert.deepEqual(JSON.parse(body.content), found);
  }
  const { status, body } = await callAction("save", createPayload({ text: "\x01".repeat(10_240) }));
  assert.deepEqual([status, body.detail], [422, "The text has too many control characters."]);
});

Deno.test("of 205 concurrent saves, 200 are kept, and a delete makes room for one", async () => {
  const payloads = Array.from({ length: 205 }, () => createPayload());
  const replies = await Promise.all(payloads.map((each) => callAction("save", each, "bob")));
  const savedIndex = replies.findIndex(({ status }) => status === 200);
  assert.deepEqual(replies.map(({ status }) => status).sort(), [
    ...Array(200).fill(200),
    ...Array(5).fill(422),
  ]);
  for (const query of ["", "text"]) {
    assert.equal((await assertActionSucceeds("search", { query }, "bob")).total, 200);
  }
  const { id } = replies[savedIndex].body;
  assert.equal(await saveBookmark(payloads[savedIndex], "bob"), id);
  const deletes = await Promise.all([1, 2, 3].map(() => getStatus("delete", { id }, "bob")));
  assert.deepEqual(deletes.sort(), [200, 422, 422]);
  await saveBookmark({}, "bob");
  assert.equal(await getStatus("save", createPayload(), "bob"), 422);
});
