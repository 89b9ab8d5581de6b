import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { exportBackup } from "../../src/storage/backup/export.ts";
import { decodeBackup, encodeBackup } from "../../src/storage/backup/format.ts";
import { importBackup } from "../../src/storage/backup/import.ts";
import { dropSchema, readSchemaVersion, upgradeSchema } from "../../src/storage/migrate.ts";
import { MIGRATIONS } from "../../src/storage/migrations/mod.ts";
import { openDatabase } from "../../src/storage/open_database.ts";
import { openPluginRecords } from "../../src/storage/records.ts";
import { getSigningKey } from "../../src/storage/signing_keys.ts";
import {
  ensureWebhookSecret,
  findWebhook,
  rotateWebhookSecret,
} from "../../src/storage/triggers/webhooks.ts";
import { createDatabaseTestSuite } from "../support/postgres.ts";

const test = createDatabaseTestSuite();
const openNotes = (db) => openPluginRecords(db, "notes", 2 ** 30)("");
const writeNotes = (db, ...writes) => openNotes(db).commit({ reads: [], listed: null, writes });
const restoreBackup = (db, bytes) => importBackup(db, bytes, () => {});

async function exportEntries(db) {
  let entries;
  await exportBackup(
    db,
    async (bytes) => void (entries = await Array.fromAsync(decodeBackup(bytes))),
    () => {},
  );
  return entries;
}

test("a backup of the first schema restores into the current one", async (createStorage) => {
  await using oldDb = await openDatabase(await createStorage());
  await oldDb.transaction("exclusive", async (session) => {
    await dropSchema(session);
    await upgradeSchema(session, 1);
  });
  await writeNotes(oldDb, ["k", '"kept"']);
  const entries = await exportEntries(oldDb);
  assert.deepEqual(entries[0], { schema: 1 });

  await using db = await openDatabase(await createStorage());
  await restoreBackup(db, encodeBackup(entries));
  assert.equal((await openNotes(db).get("k")).json, '"kept"');
  assert.equal(await db.transaction("snapshot", readSchemaVersion), MIGRATIONS.length);
  assert.deepEqual(await db.read("SELECT * FROM users", []), []);
});

async function createBackup(createStorage) {
  await using source = await openDatabase(await createStorage());
  const key = await getSigningKey(source, "tickets");
  await writeNotes(source, ...Array.from({ length: 250 }, (_, index) => [`k${index}`, `${index}`]));
  return { key, entries: await exportEntries(source) };
}

test("a restore of an invalid backup changes nothing", async (createStorage) => {
  const { entries } = await createBackup(createStorage);
  const bytes = Buffer.concat(await Array.fromAsync(encodeBackup(entries)));
  const lastRowIndex = entries.findLastIndex(Array.isArray);
  await using db = await openDatabase(await createStorage());
  await getSigningKey(db, "tickets");
  const before = await exportEntries(db);
  for (
    const [file, message] of [
      [[bytes.subarray(0, -4)], /damaged/],
      [
        encodeBackup(entries.with(0, { schema: MIGRATIONS.length + 1 })),
        /The backup was written by a newer Bulkhead/,
      ],
      [encodeBackup(entries.slice(0, -1)), /lacks the table/],
      [
        encodeBackup([...entries, { table: "schema_version", columns: ["version"] }]),
        /unexpected table "schema_version"/,
      ],
      [
        encodeBackup(entries.with(1, { ...entries[1], columns: ["name", "secret) --"] })),
        /columns of "signing_keys"/,
      ],
      [encodeBackup(entries.toSpliced(lastRowIndex, 0, entries[lastRowIndex])), /unique constraint/i],
    ]
  ) {
    await assert.rejects(restoreBackup(db, file), message);
    assert.deepEqual(await exportEntries(db), before);
  }
  await restoreBackup(db, [bytes]);
  assert.deepEqual(await exportEntries(db), entries);
});

test("a backup has no signing key, so a restored database gets new ones", async (createStorage) => {
  const { key, entries } = await createBackup(createStorage);
  assert.ok(!JSON.stringify(entries).includes(key.toString("hex")));
  await using db = await openDatabase(await createStorage());
  await getSigningKey(db, "tickets");
  await restoreBackup(db, encodeBackup(entries));
  assert.notDeepEqual(await getSigningKey(db, "tickets"), key);
});

test("a backup has no webhook secret, and its URLs work until a rotation", async (createStorage) => {
  const key = { plugin: "tracker", name: "changed", userId: null };
  const secrets = [];
  await using databases = new AsyncDisposableStack();
  let db = databases.use(await openDatabase(await createStorage()));
  for (let restoreCount = 0; restoreCount < 2; restoreCount++) {
    secrets.push(await ensureWebhookSecret(db, key));
    const entries = await exportEntries(db);
    assert.doesNotMatch(JSON.stringify(entries), /bh_hook_/);
    db = databases.use(await openDatabase(await createStorage()));
    await restoreBackup(db, encodeBackup(entries));
  }
  secrets.push(await ensureWebhookSecret(db, key));
  assert.equal(await ensureWebhookSecret(db, key), secrets.at(-1));
  for (const secret of secrets) assert.deepEqual({ ...await findWebhook(db, secret) }, key);

  assert.deepEqual({ ...await findWebhook(db, await rotateWebhookSecret(db, key, {})) }, key);
  for (const secret of secrets) assert.equal(await findWebhook(db, secret), undefined);
});

test("a restore rejects a database that has records", async (createStorage) => {
  const { entries } = await createBackup(createStorage);
  await using db = await openDatabase(await createStorage());
  await restoreBackup(db, encodeBackup(entries));
  await assert.rejects(restoreBackup(db, encodeBackup(entries)), /not empty: "store_records" has rows/);
});

test("a restore keeps unrelated tables of a shared database", async (createStorage) => {
  await using db = await openDatabase(await createStorage());
  await db.write([{ sql: "CREATE TABLE theirs AS SELECT 1 AS one", params: [] }]);
  await restoreBackup(db, encodeBackup(await exportEntries(db)));
  assert.equal((await db.readOne("SELECT one FROM theirs", [])).one, 1);
});
