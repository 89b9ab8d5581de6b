import assert from "node:assert/strict";
import { createThreadVolume } from "../../src/gateway/files/thread_volume.ts";
import { createToken, isTokenRevoked } from "../../src/storage/accounts/credentials.ts";
import { removeUser } from "../../src/storage/accounts/user_changes.ts";
import { createUser } from "../../src/storage/accounts/users.ts";
import { exportBackup } from "../../src/storage/backup/export.ts";
import { importBackup } from "../../src/storage/backup/import.ts";
import { openDatabase } from "../../src/storage/open_database.ts";
import { openPluginRecords } from "../../src/storage/records.ts";
import { createThread } from "../../src/storage/threads/threads.ts";
import { createDatabaseTestSuite } from "../support/postgres.ts";

const test = createDatabaseTestSuite();
const addUser = (db, id) => createUser(db, { id, username: id, isAdmin: false });
const writeRecord = (db, owner, plugin = "notes") =>
  openPluginRecords(db, plugin, 2 ** 30)(owner).commit({ reads: [], listed: null, writes: [["k", "1"]] });

test("a removed user gets no record, thread or thread file", async (createStorage) => {
  await using db = await openDatabase(await createStorage());
  await addUser(db, "alice");
  await writeRecord(db, "alice");
  const thread = await createThread(db, "alice");
  await removeUser(db, { id: "alice" });
  for (const plugin of ["notes", "unused"]) {
    await assert.rejects(writeRecord(db, "alice", plugin), /user "alice" has been removed/);
  }
  assert.equal(await createThread(db, "alice"), undefined);
  await assert.rejects(createThreadVolume(db, thread.id).write("/a", "text"), /conversation was deleted/);
  assert.deepEqual(await db.read("SELECT * FROM store_records", []), []);
});

test("writes that race a user's removal leave no rows and no usage", async (createStorage) => {
  await using db = await openDatabase(await createStorage());
  for (let round = 0; round < 20; round++) {
    const id = `user${round}`;
    await addUser(db, id);
    await writeRecord(db, id, "plugin0");
    const operations = Array.from(
      { length: 6 },
      (_, index) => () =>
        writeRecord(db, id, `plugin${index % 3}`).catch((error) =>
          assert.match(error.message, /has been removed/)
        ),
    );
    operations.push(() => createThread(db, id));
    operations.splice(round % operations.length, 0, () => removeUser(db, { id }));
    await Promise.all(operations.map((start) => start()));
  }
  for (const table of ["store_records", "store_scopes", "threads", "store_usage WHERE bytes <> 0"]) {
    assert.deepEqual(await db.read(`SELECT * FROM ${table}`, []), [], table);
  }
});

test("a backup omits orphaned records and their usage", async (createStorage) => {
  await using source = await openDatabase(await createStorage());
  for (const id of ["alice", "local", "removed"]) await addUser(source, id);
  for (const owner of ["", "alice", "local", "removed"]) await writeRecord(source, owner);
  await source.write([{ sql: "DELETE FROM users WHERE id = 'removed'", params: [] }]);
  let chunks;
  await exportBackup(source, async (bytes) => void (chunks = await Array.fromAsync(bytes)), () => {});

  await using target = await openDatabase(await createStorage());
  await importBackup(target, chunks, () => {});
  for (const table of ["store_records", "store_scopes"]) {
    const rows = await target.read(`SELECT owner FROM ${table} ORDER BY owner`, []);
    assert.deepEqual(rows.map(({ owner }) => owner), ["", "alice", "local"]);
  }
  assert.equal((await target.readOne("SELECT bytes FROM store_usage", [])).bytes, 6);
});

test("an expired token counts as revoked", async (createStorage) => {
  await using db = await openDatabase(await createStorage());
  await addUser(db, "alice");
  const { id } = await createToken(db, "alice", { name: "test", expiresInDays: 1, preApproved: true });
  assert.equal(await isTokenRevoked(db, id), false);
  await db.write([{ sql: "UPDATE credentials SET expires_at = $1", params: [Date.now() - 1] }]);
  assert.equal(await isTokenRevoked(db, id), true);
});
