import assert from "node:assert/strict";
import { openDatabase } from "../../src/storage/open_database.ts";
import { claimThread } from "../../src/storage/threads/lease.ts";
import { createRunUpdates } from "../../src/storage/threads/run_updates.ts";
import { createThread, findThread, readMessages } from "../../src/storage/threads/threads.ts";
import { createDatabaseTestSuite } from "../support/postgres.ts";

const test = createDatabaseTestSuite();
const createChange = (content) => ({
  messages: {
    from: 0,
    entries: [{ message: { id: "m", type: "human", content } }],
    rewritten: true,
    title: content,
  },
});

test("a replica whose lease was taken over can neither write, renew nor release", async (createStorage) => {
  const db = await openDatabase(await createStorage());
  await using _closed = { [Symbol.asyncDispose]: () => db.close() };
  const user = "INSERT INTO users (id, username, username_key, is_admin, roles, created_at)";
  await db.write([{ sql: `${user} VALUES ('u', 'u', 'u', 0, '[]', 0)`, params: [] }]);
  const { id } = await createThread(db, "u");
  const stalled = await claimThread(db, id, "first", "start");
  assert.equal(await claimThread(db, id, "second", "start"), undefined);

  await db.write([{ sql: "UPDATE threads SET lease_until = 1", params: [] }]);
  const successor = await claimThread(db, id, "second", "start");
  assert.equal(await successor.lease.write(createChange("new")), "new");
  assert.equal(
    await stalled.lease.write({ ...createChange("old"), release: { status: "completed" } }),
    undefined,
  );
  assert.equal(await createRunUpdates(db).renewLease(stalled.lease, null), undefined);
  assert.deepEqual((await readMessages(db, id)).map(({ content }) => content), ["new"]);
  assert.equal((await findThread(db, "u", id)).result, null);
});
