import assert from "node:assert/strict";
import { createBuiltinEntry } from "../support/iframes.ts";
import { startBulkhead } from "../support/server.ts";

let server;
Deno.test.beforeAll(async () => {
  server = await startBulkhead({ config: { plugins: [createBuiltinEntry("notes")] } });
});
Deno.test.afterAll(() => server[Symbol.asyncDispose]());

const addNote = (user, text) => server.as(user).action("acme.notes", "add", { text });
const listNotes = async (user) => (await server.as(user).action("acme.notes", "list")).body;

Deno.test("a missing, non-string or blank note is rejected", async () => {
  for (const text of [undefined, 7, " \n"]) assert.equal((await addNote("alice", text)).status, 422);
});

Deno.test("notes are trimmed, listed oldest first, counted by the tool and private", async () => {
  assert.deepEqual((await addNote("alice", " one ")).body, { count: 1 });
  assert.deepEqual((await addNote("alice", "two")).body, { count: 2 });
  assert.deepEqual(await listNotes("alice"), { notes: ["one", "two"] });
  assert.ok(!(await listNotes("bob")).notes.includes("one"));
  const { body } = await server.as("alice").tool("ext_acme_notes_count_notes_d8aad91f72da");
  assert.deepEqual(body, { content: '{"count":2}', is_error: false });
});

Deno.test("of 55 concurrent notes, exactly the 50 that were accepted are kept", async () => {
  const texts = Array.from({ length: 55 }, (_, n) => `note ${n}`);
  const replies = await Promise.all(texts.map((text) => addNote("bob", text)));
  const accepted = texts.filter((_, n) => replies[n].status === 200);
  assert.equal(replies.filter(({ status }) => status === 422).length, 5);
  assert.deepEqual((await listNotes("bob")).notes.sort(), accepted.sort());
});

Deno.test("notes may fill the result cap exactly, and can still be listed", async () => {
  const maxTextBytes = 64 * 1024 - '{"notes":[""]}'.length;
  const text = "😀".repeat(1000) + "x".repeat(maxTextBytes - 4000);
  const { status, body } = await addNote("admin", `${text}x`);
  assert.equal(status, 422);
  assert.match(body.detail, /64 KiB/);
  assert.equal((await addNote("admin", text)).status, 200);
  assert.deepEqual(await listNotes("admin"), { notes: [text] });
});
