import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { cp } from "node:fs/promises";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import postgres from "postgres";
import { callLedger, createLedgerConfig } from "../support/ledger.ts";
import { SKIP_WITHOUT_POSTGRES, startPostgres } from "../support/postgres.ts";
import {
  createClient,
  createHome,
  getFixturePath,
  PASSWORD,
  seedUsers,
  startServer,
  waitUntil,
} from "../support/server.ts";

const DATABASE_FILE = "db/bulkhead.sqlite";
const SERVE_ARGS = ["serve", "--port", "0"];
const getReadiness = async (server) => (await createClient(server.url).get("/readyz")).status;
const tryWrite = async (server) =>
  (await server.as("alice").action("test.ledger", "set", { key: "key", value: 1 })).status;

/** Overwrites the root page of `table` and of each of its indexes. */
function corruptTable(path, table) {
  const db = new DatabaseSync(path);
  const { page_size: pageSize } = db.prepare("PRAGMA page_size").get();
  const roots = db.prepare("SELECT rootpage FROM sqlite_schema WHERE tbl_name = ?").all(table);
  db.close();
  const bytes = Deno.readFileSync(path);
  for (const { rootpage } of roots) bytes.fill(0xff, (rootpage - 1) * pageSize, rootpage * pageSize);
  Deno.writeFileSync(path, bytes);
}

async function assertCommandFails(home, args, expectedMessage) {
  const { code, stderr } = await home.cli(args, { signal: AbortSignal.timeout(60_000) });
  assert.match(stderr, expectedMessage);
  assert.equal(code, 1);
}

Deno.test("after SQLite reports corruption, the server is unready and acknowledges no write", async () => {
  await using home = await createHome({ config: createLedgerConfig() });
  const tokens = await seedUsers(home);
  corruptTable(join(home.path, DATABASE_FILE), "threads");
  await using server = await startServer(home, { tokens });
  assert.equal((await server.as("alice").get("/api/threads")).status, 503);
  assert.equal(await getReadiness(server), 503);
  assert.equal(await tryWrite(server), 503);
  assert.equal(await callLedger(server.as("alice"), "get", { key: "key" }), null);
  await server.waitForLog(/the database is corrupt.*restore a backup.*malformed/);
});

const resources = new AsyncDisposableStack();
Deno.test.afterAll(() => resources.disposeAsync());

/** A server on a cluster, and a connection `sql` that can write even while the cluster is read-only. */
async function startOnPostgres() {
  const cluster = resources.use(await startPostgres());
  const home = resources.use(await createHome({ config: createLedgerConfig(cluster.url) }));
  const server = resources.use(await startServer(home, { tokens: { alice: await home.addUser("alice") } }));
  const sql = resources.use(postgres(cluster.url, { max: 1, onnotice: () => {} }));
  await sql.unsafe("SET default_transaction_read_only = off");
  return { server, sql };
}

let postgresDeployment;
const getPostgresDeployment = () => postgresDeployment ??= startOnPostgres();

/** Makes inserts raise the PostgreSQL error `condition`. */
async function injectError(sql, condition) {
  await sql.unsafe(`CREATE FUNCTION raise_error() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN RAISE EXCEPTION USING ERRCODE = TG_ARGV[0]; END'`);
  for (const table of ["signing_keys", "store_records"]) {
    await sql.unsafe(
      `CREATE TRIGGER fault BEFORE INSERT ON ${table} EXECUTE FUNCTION raise_error('${condition}')`,
    );
  }
}

const removeError = (sql) => sql.unsafe("DROP FUNCTION raise_error CASCADE");

async function setReadOnly(sql, value) {
  await sql.unsafe(`ALTER SYSTEM SET default_transaction_read_only = ${value}`);
  await sql.unsafe("SELECT pg_reload_conf()");
}

for (
  const [name, startFault, endFault] of [
    ["disk_full", (sql) => injectError(sql, "disk_full"), removeError],
    ["a read-only server", (sql) => setReadOnly(sql, "on"), (sql) => setReadOnly(sql, "off")],
  ]
) {
  Deno.test(`/readyz detects ${name} and its end, with probes that leave no row`, {
    ignore: SKIP_WITHOUT_POSTGRES,
  }, async () => {
    const { server, sql } = await getPostgresDeployment();
    await startFault(sql);
    await waitUntil(async () => await getReadiness(server) === 503);
    assert.equal(await tryWrite(server), 503);
    await endFault(sql);
    await waitUntil(async () => await getReadiness(server) === 200);
    assert.equal(await tryWrite(server), 200);
    assert.equal((await sql.unsafe("SELECT 1 FROM signing_keys WHERE name LIKE 'probe%'")).length, 0);
  });
}

// Keep this test after the others on PostgreSQL: the server accepts no write after it.
Deno.test("after PostgreSQL reports data_corrupted, no write is acknowledged", {
  ignore: SKIP_WITHOUT_POSTGRES,
}, async () => {
  const { server, sql } = await getPostgresDeployment();
  await injectError(sql, "data_corrupted");
  assert.equal(await tryWrite(server), 503);
  await removeError(sql);
  assert.deepEqual([await getReadiness(server), await tryWrite(server)], [503, 503]);
  await server.waitForLog(/the database is corrupt/);
});

async function createTemplateHome() {
  const home = resources.use(await createHome({ config: {} }));
  await home.run(["users", "add", "alice", "--password-stdin"], { input: PASSWORD });
  return home;
}

let templateHome;

/** A copy of a home that has had a database with the account `alice`. */
async function createUsedHome() {
  const { path } = await (templateHome ??= createTemplateHome());
  const home = await createHome();
  await cp(path, home.path, { recursive: true });
  return home;
}

const removeDatabase = (home) => Deno.remove(join(home.path, "db"), { recursive: true });

Deno.test("serve and commands fail on a truncated database file, and leave it empty", async () => {
  await using home = await createUsedHome();
  const path = join(home.path, DATABASE_FILE);
  await Deno.truncate(path);
  for (const args of [SERVE_ARGS, ["users", "list"]]) {
    await assertCommandFails(home, args, /bulkhead\.sqlite is empty \(0 bytes\).*bulkhead restore/);
  }
  assert.equal((await Deno.stat(path)).size, 0);
});

Deno.test("serve fails if the database directory was deleted", async () => {
  await using home = await createUsedHome();
  await removeDatabase(home);
  await assertCommandFails(home, SERVE_ARGS, /bulkhead\.sqlite is missing/);
  assert(!existsSync(join(home.path, DATABASE_FILE)));
});

Deno.test("a home with a deleted database is unusable until a restore succeeds", async () => {
  await using home = await createUsedHome();
  await home.run(["backup", "backup"]);
  await removeDatabase(home);
  await Deno.writeTextFile(join(home.cwd, "damaged"), "not a backup");
  await assertCommandFails(home, ["restore", "damaged"], /Nothing was restored/);
  await assertCommandFails(home, SERVE_ARGS, /restore has not completed/);
  await home.run(["restore", "backup"]);
  assert.match(await home.run(["users", "list"]), /alice/);
});

Deno.test("deleting the paths named in the truncation error gives an empty database", async () => {
  await using home = await createUsedHome();
  await Deno.truncate(join(home.path, DATABASE_FILE));
  const { stderr } = await home.cli(["users", "list"]);
  for (const path of stderr.match(/delete (\S+) and (\S+)\./).slice(1)) {
    await Deno.remove(path, { recursive: true });
  }
  assert.doesNotMatch(await home.run(["users", "list"]), /alice/);
});

Deno.test("the empty file of a crashed first start is initialized, and protected from then on", async () => {
  await using home = await createHome({ config: {}, files: { [DATABASE_FILE]: "" } });
  await using server = await startServer(home);
  assert.equal(await getReadiness(server), 200);
  await server.stop();
  await removeDatabase(home);
  await assertCommandFails(home, ["users", "list"], /is missing/);
});

Deno.test("a home that version 0.1.0 served from opens, unless its database is empty", async () => {
  await using home = await createHome({ config: {}, files: { [DATABASE_FILE]: "" } });
  await Deno.mkdir(join(home.path, "run/servers"), { recursive: true });
  await assertCommandFails(home, ["users", "list"], /is empty \(0 bytes\)/);
  await home.write(DATABASE_FILE, await Deno.readFile(getFixturePath("storage/schema_3/bulkhead.sqlite")));
  await home.run(["users", "list"]);
});
