import assert from "node:assert/strict";
import { encodeBackup } from "../../src/storage/backup/format.ts";
import { importBackup } from "../../src/storage/backup/import.ts";
import { openDatabase } from "../../src/storage/open_database.ts";
import { listThreads } from "../../src/storage/threads/search.ts";
import { createDatabaseTestSuite } from "../support/postgres.ts";
import { createSchema3Entries } from "../support/schema_3.ts";

const testOnBothDatabases = createDatabaseTestSuite();

// A thread's index is its `updatedAt`. The steps end at the indexes 350 and 100.
const MATCH_INDEXES = [599, 351, 350, 349, 100, 99, 0];

async function openDatabaseWithThreads(createDatabase) {
  const db = await openDatabase(await createDatabase());
  const threads = Array.from({ length: 600 }, (_, index) => ({
    id: `${index}`,
    messages: [{ id: "m", type: "human", content: MATCH_INDEXES.includes(index) ? "tea" : "coffee" }],
  }));
  await importBackup(db, encodeBackup(createSchema3Entries("alice", threads)), () => {});
  return db;
}

testOnBothDatabases("an aborted search stops after its current step", async (createDatabase) => {
  await using db = await openDatabaseWithThreads(createDatabase);
  const controller = new AbortController();
  const abortingDb = { ...db, scan: (sql, params) => db.scan(sql, params).finally(() => controller.abort()) };
  const threads = await listThreads(abortingDb, "alice", 10, { terms: ["tea"] }, controller.signal);
  assert.deepEqual(threads.map(({ id }) => +id), [599, 351, 350]);
});

testOnBothDatabases("a search scans in steps, and finds each match once", async (createDatabase) => {
  await using db = await openDatabaseWithThreads(createDatabase);
  const dbWithoutRead = { ...db, read: () => assert.fail("A search must not delay other reads.") };
  const searchIndexes = async (limit, filter) =>
    (await listThreads(dbWithoutRead, "alice", limit, { terms: ["tea"], ...filter })).map(({ id }) => +id);
  assert.deepEqual(await searchIndexes(10), MATCH_INDEXES);
  assert.deepEqual(await searchIndexes(4), MATCH_INDEXES.slice(0, 4));
  assert.deepEqual(await searchIndexes(10, { since: 100, until: 599 }), [351, 350, 349, 100]);
  assert.deepEqual(await searchIndexes(10, { after: { updatedAt: 349, id: "349" } }), [100, 99, 0]);
});
