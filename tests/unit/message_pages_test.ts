import assert from "node:assert/strict";
import { openDatabase } from "../../src/storage/open_database.ts";
import { findPageStart, serializeMessage } from "../../src/storage/threads/summaries.ts";
import { createThread } from "../../src/storage/threads/threads.ts";
import { createDatabaseTestSuite } from "../support/postgres.ts";

const test = createDatabaseTestSuite();
const SUMMARY = { summary: { loaded_tools: [] }, content: "" };
const LARGE = { content: "x".repeat(6_000_000) };

test("a page starts at the earliest summary within its size, or else at its segment's", async (createStorage) => {
  const db = await openDatabase(await createStorage());
  await using _closed = { [Symbol.asyncDispose]: () => db.close() };
  const user = "INSERT INTO users (id, username, username_key, is_admin, roles, created_at)";
  await db.write([{ sql: `${user} VALUES ('u', 'u', 'u', 0, '[]', 0)`, params: [] }]);
  const { id } = await createThread(db, "u");
  const messages = [LARGE, SUMMARY, LARGE, LARGE, LARGE, SUMMARY, LARGE, SUMMARY, LARGE];
  for (const [seq, message] of messages.entries()) {
    await db.write([{
      sql: "INSERT INTO thread_messages (thread_id, seq, message) VALUES ($1, $2, $3)",
      params: [id, seq, serializeMessage({ id: `m${seq}`, type: "human", ...message })],
    }]);
  }
  // Without `readOne`, which would scan the thread on the request thread.
  const reader = { read: (sql, params) => db.read(sql, params) };
  const starts = await Promise.all([undefined, 5, 1].map((end) => findPageStart(reader, id, end)));
  assert.deepEqual(starts, [5, 1, 0]);
});
