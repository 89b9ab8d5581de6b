import assert from "node:assert/strict";
import { openDatabase } from "../../src/storage/open_database.ts";
import { MIGRATIONS } from "../../src/storage/migrations/mod.ts";
import { getSigningKey } from "../../src/storage/signing_keys.ts";
import { createDatabaseTestSuite } from "../support/postgres.ts";

const test = createDatabaseTestSuite();
const buildInsert = (name) => ({
  sql: "INSERT INTO signing_keys VALUES ($1, '') RETURNING name",
  params: [name],
});
const FAILING_GUARD = { sql: "SELECT 1 WHERE 1 = 0", params: [], guard: true };

async function listKeyNames(db) {
  return (await db.read("SELECT name FROM signing_keys ORDER BY name", [])).map((row) => row.name);
}

test("a failed batch is rolled back without affecting concurrent batches", async (createStorage) => {
  await using db = await openDatabase(await createStorage());
  const [first, guarded, broken, last] = await Promise.allSettled([
    db.write([buildInsert("a"), { ...buildInsert("b"), guard: true }]),
    db.write([buildInsert("c"), FAILING_GUARD, buildInsert("c")]),
    db.write([buildInsert("d"), buildInsert("d")]),
    db.write([buildInsert("e")]),
  ]);
  assert.equal(JSON.stringify(first.value), '{"ok":true,"rows":[[{"name":"a"}],[{"name":"b"}]]}');
  assert.deepEqual(guarded.value, { ok: false, failedGuard: 1 });
  assert.match(broken.reason.message, /unique constraint/i);
  assert.notEqual(broken.reason.name, "StorageUnavailable");
  assert(last.value.ok);
  assert.deepEqual(await listKeyNames(db), ["a", "b", "e"]);
});

test("text, large integers, sums, booleans and null round-trip", async (createStorage) => {
  await using db = await openDatabase(await createStorage());
  const text = "\ufeff'$1\" \\ é 😀\r\n";
  await db.write([{ sql: "INSERT INTO store_usage VALUES ($2, $1, 0)", params: [2 ** 53 - 1, text] }]);
  const sql =
    `SELECT MAX(plugin) AS plugin, SUM(bytes) AS bytes, COUNT(*) AS n, COUNT(*) = 1 AS one, NULL AS none
    FROM store_usage`;
  const expected = { plugin: text, bytes: 2 ** 53 - 1, n: 1, one: 1, none: null };
  assert.deepEqual({ ...await db.readOne(sql, []) }, expected);
  assert.deepEqual({ ...(await db.read(sql, []))[0] }, expected);
  assert.equal(await db.readOne(FAILING_GUARD.sql, []), undefined);
});

test("reads are answered while a write waits for a lock", async (createStorage) => {
  const config = await createStorage();
  await using db = await openDatabase(config);
  await using other = await openDatabase(config);
  const { blocked } = await other.transaction("exclusive", async (session) => {
    await session.query("INSERT INTO signing_keys VALUES ('a', '')");
    const blocked = db.write([{
      sql: "INSERT INTO signing_keys VALUES ('a', '') ON CONFLICT DO NOTHING",
      params: [],
    }]);
    assert.deepEqual(await listKeyNames(db), []);
    assert.equal(await db.readOne("SELECT 1 FROM signing_keys", []), undefined);
    return { blocked };
  });
  assert((await blocked).ok);
  assert.deepEqual(await listKeyNames(db), ["a"]);
});

test("a snapshot blocks no writer and sees none of its writes", async (createStorage) => {
  await using db = await openDatabase(await createStorage());
  await db.write([buildInsert("a")]);
  await db.transaction("snapshot", async (session) => {
    await session.query("SELECT * FROM schema_version");
    await db.write([buildInsert("b")]);
    assert.deepEqual((await Array.fromAsync(session.scanTable("signing_keys"))).map((row) => row.name), [
      "a",
    ]);
  });
});

test("replicas that start together migrate once and agree on a signing key", async (createStorage) => {
  const config = await createStorage();
  const script = `
    import { openDatabase } from "${import.meta.resolve("../../src/storage/open_database.ts")}";
    import { getSigningKey } from "${import.meta.resolve("../../src/storage/signing_keys.ts")}";
    console.error("ready");
    await new Response(Deno.stdin.readable).text();
    await using db = await openDatabase(${JSON.stringify(config)});
    console.log((await getSigningKey(db, "tickets")).join());`;
  const options = { args: ["eval", script], stdin: "piped", stdout: "piped", stderr: "piped" };
  const children = Array.from({ length: 4 }, () => new Deno.Command(Deno.execPath(), options).spawn());
  await Promise.all(children.map((child) => child.stderr.getReader().read()));
  await Promise.all(children.map((child) => child.stdin.close()));
  const keys = await Promise.all(children.map((child) => new Response(child.stdout).text()));

  await using db = await openDatabase(config);
  const key = await getSigningKey(db, "tickets");
  assert.equal(key.length, 32);
  assert.deepEqual(keys, Array(4).fill(`${key.join()}\n`));
  assert.notDeepEqual(await getSigningKey(db, "another"), key);
  assert.deepEqual((await db.read("SELECT version FROM schema_version", [])).map((row) => row.version), [
    MIGRATIONS.length,
  ]);
});

test("a database from a newer version is refused", async (createStorage) => {
  const config = await createStorage();
  await using db = await openDatabase(config);
  await db.write([{ sql: "UPDATE schema_version SET version = version + 1", params: [] }]);
  await assert.rejects(openDatabase(config), /written by a newer Bulkhead .* Upgrade Bulkhead/);
});

test("close completes pending writes and rejects later ones", async (createStorage) => {
  const config = await createStorage();
  const db = await openDatabase(config);
  const pendingWrite = db.write([buildInsert("a")]);
  await db.close();
  assert((await pendingWrite).ok);
  await assert.rejects(db.write([buildInsert("b")]), { name: "StorageUnavailable" });
  await using reopened = await openDatabase(config);
  assert.deepEqual(await listKeyNames(reopened), ["a"]);
});
