import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import postgres from "postgres";
import { callLedger, createLedgerConfig, readConsistentCounts } from "../support/ledger.ts";
import { cacheHome } from "../support/packages.ts";
import { SKIP_WITHOUT_POSTGRES, startPostgres } from "../support/postgres.ts";
import { createHome, getFixturePath, startBulkhead, startServer, waitUntil } from "../support/server.ts";

const SCHEMA_3_BACKUP = getFixturePath("storage/schema_3/bulkhead.backup");
const DATABASE_FILE = "db/bulkhead.sqlite";
const BACKUP_TABLES = [
  "store_usage",
  "store_scopes",
  "store_records",
  "users",
  "credentials",
  "threads",
  "thread_messages",
  "thread_approvals",
  "thread_files",
];

let cluster;
Deno.test.beforeAll(async () => cluster = SKIP_WITHOUT_POSTGRES ? undefined : await startPostgres());
Deno.test.afterAll(() => cluster?.[Symbol.asyncDispose]());

/** The sorted rows of each of `BACKUP_TABLES`, as JSON. `runQuery` returns the rows of an SQL statement. */
async function readTables(runQuery) {
  const tables = {};
  for (const table of BACKUP_TABLES) {
    tables[table] = Array.from(await runQuery(`SELECT * FROM ${table}`), (row) => JSON.stringify(row)).sort();
  }
  return tables;
}

async function readSqliteTables(home) {
  using db = new DatabaseSync(join(home.path, DATABASE_FILE));
  return await readTables((text) => db.prepare(text).all());
}

async function readPostgresTables(url) {
  const bigint = { to: 20, from: [20], serialize: String, parse: Number };
  await using sql = postgres(url, { max: 1, types: { bigint } });
  return await readTables((text) => sql.unsafe(text));
}

/** A home with the rows of `SCHEMA_3_BACKUP`, in the PostgreSQL database at `url` or else in SQLite. */
async function buildRestoredHome(url = undefined) {
  const home = await createHome({ config: url ? { storage: { url } } : {} });
  await home.run(["restore", SCHEMA_3_BACKUP]);
  return Object.assign(home, { url });
}

const createSqliteHome = cacheHome(buildRestoredHome);
/** Its tests share one database, and write nothing to it. */
const createPostgresHome = cacheHome(async () => buildRestoredHome(await cluster.createDatabase()));

/** A home on PostgreSQL, where a lock blocks each backup until `blocker` commits. */
async function createBlockedHome(cleanup, buildHome = createPostgresHome) {
  const home = cleanup.use(await buildHome());
  const blocker = cleanup.use(postgres(home.url, { max: 1 }));
  await blocker.unsafe("BEGIN; LOCK TABLE threads");
  return { home, blocker };
}

async function assertRefused(home, args, message) {
  const { code, stderr } = await home.cli(args);
  assert.equal(code, 1);
  assert.match(stderr, message);
}

Deno.test("a backup taken during writes is a consistent snapshot, and restores into a home that has been started", async () => {
  await using server = await startBulkhead({ config: createLedgerConfig() });
  let isWriting = true;
  let count = await callLedger(server.as("alice"), "count");
  const writer = (async () => {
    while (isWriting) count = await callLedger(server.as("alice"), "count");
  })();
  await waitUntil(() => count > 20);
  const { code, stdout, stderr } = await server.home.cli(["backup", "my bäckup"]);
  isWriting = false;
  await writer;
  assert.equal(code, 0, stderr);
  assert.match(stderr, /^Backing up \w+: 1 row so far$/m);
  assert.match(stdout, /^Backed up [\d,]+ rows to .*my bäckup\.$/m);
  const file = join(server.home.cwd, "my bäckup");
  assert.deepEqual(readdirSync(server.home.cwd), ["my bäckup"]);
  assert.equal((await Deno.stat(file)).mode & 0o777, 0o600);

  await using home = await createHome({ config: createLedgerConfig() });
  await (await startServer(home)).stop();
  assert.match((await home.cli(["restore", file])).stderr, /^Restoring \w+: 1 row so far$/m);
  await using restored = await startServer(home, { tokens: server.tokens });
  assert(await readConsistentCounts(restored.as("alice")) > 20);
  const getAccount = async (target) => (await target.as("alice").get("/api/auth/me")).body;
  assert.deepEqual(await getAccount(restored), await getAccount(server));
});

Deno.test("restore rejects a truncated or missing file, and writes no row", async () => {
  await using home = await createHome({ config: {} });
  await Deno.writeFile(join(home.cwd, "truncated"), (await Deno.readFile(SCHEMA_3_BACKUP)).subarray(0, -1));
  await assertRefused(home, ["restore", "truncated"], /Nothing was restored\. The file is damaged/);
  await assertRefused(home, ["restore", "missing"], /Cannot read missing: No such file/);
  assert.deepEqual(Object.values(await readSqliteTables(home)).flat(), []);
});

Deno.test("restore rejects a database that has rows", async () => {
  await using home = await createSqliteHome();
  const before = await readSqliteTables(home);
  await assertRefused(home, ["restore", SCHEMA_3_BACKUP], /Nothing was restored\. The database is not empty/);
  assert.deepEqual(await readSqliteTables(home), before);
});

Deno.test("backup rejects an existing file, the database's directory and a missing directory", async () => {
  await using home = await createSqliteHome();
  const before = await readSqliteTables(home);
  const database = join(home.path, DATABASE_FILE);
  await assertRefused(home, ["backup", database], /exists already/);
  await assertRefused(home, ["backup", `${database}-journal`], /outside the database's directory/);
  await assertRefused(home, ["backup", "missing/file"], /Cannot write missing\/file: No such file/);
  assert.deepEqual(await readSqliteTables(home), before);
});

Deno.test("a backup may have the longest name that a file can, and a longer one is refused", async () => {
  await using home = await createHome({ config: {} });
  const longest = "a".repeat(255);
  await home.run(["backup", longest]);
  await assertRefused(home, ["backup", `${longest}a`], /^.*Cannot write a+: File name too long.*\n$/);
  assert.deepEqual(readdirSync(home.cwd), [longest]);
});

Deno.test(
  "a backup from SQLite to PostgreSQL and back keeps every row",
  { ignore: SKIP_WITHOUT_POSTGRES },
  async () => {
    const url = await cluster.createDatabase();
    await using postgresHome = await createHome({ config: { storage: { url } } });
    await using source = await createHome({ config: {} });
    await source.write(
      DATABASE_FILE,
      await Deno.readFile(getFixturePath("storage/schema_3/bulkhead.sqlite")),
    );
    await source.run(["backup", "from_sqlite"]);
    await postgresHome.run(["restore", join(source.cwd, "from_sqlite")]);
    await postgresHome.run(["backup", "from_postgres"]);
    await using target = await createHome({ config: {} });
    await target.run(["restore", join(postgresHome.cwd, "from_postgres")]);

    const expected = await readSqliteTables(source);
    for (const table of BACKUP_TABLES) {
      assert.notDeepEqual(
        expected[table],
        [],
        `${table} has no row to compare`,
      );
    }
    assert.deepEqual(await readPostgresTables(url), expected);
    assert.deepEqual(await readSqliteTables(target), expected);
  },
);

Deno.test("a file created at the output path during a backup is not replaced", {
  ignore: SKIP_WITHOUT_POSTGRES,
}, async () => {
  await using cleanup = new AsyncDisposableStack();
  const { home, blocker } = await createBlockedHome(cleanup);
  const rejection = assertRefused(
    home,
    ["backup", "taken"],
    /No backup was written\. .*taken exists already/,
  );
  await waitUntil(() => readdirSync(home.cwd).length > 0);
  const file = join(home.cwd, "taken");
  await Deno.writeTextFile(file, "unrelated");
  await blocker.unsafe("COMMIT");
  await rejection;
  assert.deepEqual([readdirSync(home.cwd), await Deno.readTextFile(file)], [["taken"], "unrelated"]);
});

async function assertInterruptLeavesNoFile(interruptBackup, buildHome = createPostgresHome) {
  await using cleanup = new AsyncDisposableStack();
  const { home } = await createBlockedHome(cleanup, buildHome);
  const child = home.spawn(["backup", "unfinished"], { detached: true });
  await waitUntil(() => readdirSync(home.cwd).length > 0);
  await interruptBackup(child);
  assert.equal((await child.output()).code, 1);
  assert.deepEqual(readdirSync(home.cwd), []);
}

Deno.test("a backup interrupted by Ctrl-C leaves no file", { ignore: SKIP_WITHOUT_POSTGRES }, async () => {
  await assertInterruptLeavesNoFile((child) => Deno.kill(-child.pid, "SIGINT"));
});

for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  Deno.test(
    `a backup interrupted by ${signal} leaves no file`,
    { ignore: SKIP_WITHOUT_POSTGRES },
    async () => {
      await assertInterruptLeavesNoFile((child) => child.kill(signal));
    },
  );
}

Deno.test("a backup interrupted by an outage leaves no file", { ignore: SKIP_WITHOUT_POSTGRES }, async () => {
  await using server = await startPostgres();
  await assertInterruptLeavesNoFile(() => server.stop(), () => buildRestoredHome(server.url));
});
