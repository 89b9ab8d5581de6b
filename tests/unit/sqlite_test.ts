import assert from "node:assert/strict";
import { join } from "node:path";
import { openDatabase } from "../../src/storage/open_database.ts";
import { createHome } from "../support/server.ts";

const openSqlite = (home) => openDatabase({ kind: "sqlite", dir: join(home.path, "db") });
const runStatement = (db, sql, ...params) => db.write([{ sql, params }]);

Deno.test("commits are synced to disk through a write-ahead log", async () => {
  await using home = await createHome();
  await using db = await openSqlite(home);
  const { rows } = await runStatement(db, "SELECT * FROM pragma_journal_mode, pragma_synchronous");
  assert.deepEqual({ ...rows[0][0] }, { journal_mode: "wal", synchronous: 2 });
});

Deno.test("on a full disk no write of the group is acknowledged, and writes work once space is free", async () => {
  await using home = await createHome();
  await using db = await openSqlite(home);
  const insertKey = (name, length) =>
    runStatement(db, "INSERT INTO signing_keys VALUES ($1, $2)", name, "x".repeat(length));
  await runStatement(db, "PRAGMA max_page_count = 100");
  const group = await Promise.allSettled([insertKey("small", 1), insertKey("large", 1_000_000)]);
  assert.deepEqual(group.map(({ reason }) => reason?.name), ["StorageUnavailable", "StorageUnavailable"]);
  assert.deepEqual(await db.read("SELECT name FROM signing_keys", []), []);
  await runStatement(db, "PRAGMA max_page_count = 1000");
  assert((await insertKey("large", 1_000_000)).ok);
});

Deno.test("a file that is not a database is named in the error, and not modified", async () => {
  const text = "These are not the pages of a database. ".repeat(50);
  await using home = await createHome({ files: { "db/bulkhead.sqlite": text } });
  await assert.rejects(
    openSqlite(home),
    /Cannot open the database .*bulkhead\.sqlite: file is not a database/,
  );
  assert.equal(await Deno.readTextFile(join(home.path, "db/bulkhead.sqlite")), text);
});
