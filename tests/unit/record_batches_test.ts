/** Commits that are made together share a transaction, with the results that they would have one at a time. */
import assert from "node:assert/strict";
import { createUser } from "../../src/storage/accounts/users.ts";
import { openDatabase } from "../../src/storage/open_database.ts";
import { openPluginRecords } from "../../src/storage/records.ts";
import { createDatabaseTestSuite } from "../support/postgres.ts";

const test = createDatabaseTestSuite();

/** `commitTogether` takes `[owner, commit]` pairs, and queues them behind a running commit. */
async function openRecords(createStorage, quotaBytes = 2 ** 30) {
  const db = await openDatabase(await createStorage());
  let transactionCount = 0;
  const writeAndCount = (statements) => (transactionCount++, db.write(statements));
  const getRecords = openPluginRecords({ ...db, write: writeAndCount }, "notes", quotaBytes);
  const commitParts = (owner, parts) =>
    getRecords(owner).commit({ reads: [], listed: null, writes: [], ...parts });
  for (const id of ["alice", "bob"]) await createUser(db, { id, username: id, isAdmin: false });
  for (const owner of ["alice", "bob", ""]) await commitParts(owner, {});
  return {
    getRecords,
    getUsage: async () => (await db.readOne("SELECT bytes FROM store_usage", [])).bytes,
    async commitTogether(commits) {
      commitParts("", {});
      transactionCount = 0;
      const results = await Promise.all(
        commits.map(([owner, parts]) => commitParts(owner, parts).catch((error) => error.message)),
      );
      return { results, transactionCount };
    },
    [Symbol.asyncDispose]: db.close,
  };
}

test("writes of several owners share one transaction, and a key's last write wins", async (createStorage) => {
  await using records = await openRecords(createStorage);
  const outcome = await records.commitTogether([
    ["alice", { writes: [["a", "111"], ["b", "1"]] }],
    ["bob", { writes: [["a", "22"]], reads: [["a", 0]] }],
    ["alice", { writes: [["a", "3"], ["b", null]] }],
  ]);
  assert.deepEqual(outcome, { results: Array(3).fill("committed"), transactionCount: 1 });
  assert.equal((await records.getRecords("alice").get("a")).json, "3");
  assert.equal(await records.getRecords("alice").get("b"), undefined);
  assert.equal((await records.getRecords("bob").get("a")).json, "22");
  assert.equal(await records.getUsage(), 5);
});

test("a commit conflicts with an earlier one of its batch", async (createStorage) => {
  await using records = await openRecords(createStorage);
  const { results } = await records.commitTogether([
    ["alice", { writes: [["a", "1"]], reads: [["a", 0]] }],
    ["alice", { writes: [["a", "2"]], reads: [["a", 0]] }],
    ["bob", { writes: [["a", "1"]], listed: 0 }],
    ["bob", { writes: [["b", "2"]], listed: 0 }],
  ]);
  assert.deepEqual(results, ["committed", "conflict", "committed", "conflict"]);
});

test("a refused commit does not affect the others of its batch", async (createStorage) => {
  await using records = await openRecords(createStorage, 10);
  const { results } = await records.commitTogether([
    ["alice", { writes: [["a", "1"]] }],
    ["alice", { writes: [["b", "1234567890"]] }],
    ["bob", { writes: [["c", "1"]], reads: [["c", 7]] }],
    ["carol", { writes: [["d", "1"]] }],
    ["bob", { writes: [["e", "1"]] }],
  ]);
  const removed = 'The store commit was refused: user "carol" has been removed.';
  assert.deepEqual(results, ["committed", "full", "conflict", removed, "committed"]);
  assert.equal(await records.getUsage(), 4);
});
