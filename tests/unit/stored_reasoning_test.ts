import assert from "node:assert/strict";
import { openDatabase } from "../../src/storage/open_database.ts";
import { claimThread } from "../../src/storage/threads/lease.ts";
import { createThread, readMessages } from "../../src/storage/threads/threads.ts";
import { createDatabaseTestSuite } from "../support/postgres.ts";

const test = createDatabaseTestSuite();

test("a stored answer loses its leading think block, and no other message changes", async (createStorage) => {
  const db = await openDatabase(await createStorage());
  await using _closed = { [Symbol.asyncDispose]: () => db.close() };
  const user = "INSERT INTO users (id, username, username_key, is_admin, roles, created_at)";
  await db.write([{ sql: `${user} VALUES ('u', 'u', 'u', 0, '[]', 0)`, params: [] }]);
  const { id } = await createThread(db, "u");
  const content = "<think>Plan</think>\nHi";
  await db.write(["human", "ai", "tool", "ai"].map((type, seq) => ({
    sql: "INSERT INTO thread_messages (thread_id, seq, message) VALUES ($1, $2, $3)",
    params: [id, seq, JSON.stringify({ id: `m${seq}`, type, content })],
  })));

  const expected = [content, "Hi", content, content];
  assert.deepEqual((await readMessages(db, id)).map((message) => message.content), expected);
  const { entries } = await claimThread(db, id, "run", "start");
  assert.deepEqual(entries.map(({ message }) => message.content), expected);
});
