import assert from "node:assert/strict";
import { inspect } from "node:util";
import postgres from "postgres";
import { openDatabase } from "../../src/storage/open_database.ts";
import { DATABASE_PASSWORD, SKIP_WITHOUT_POSTGRES, startPostgres } from "../support/postgres.ts";
import { waitUntil } from "../support/server.ts";

let cluster;
Deno.test.afterAll(() => cluster?.[Symbol.asyncDispose]());

function test(name, body) {
  Deno.test(name, { ignore: SKIP_WITHOUT_POSTGRES }, async () => {
    cluster ??= await startPostgres({ settings: { deadlock_timeout: "50ms", logging_collector: "on" } });
    await body(await cluster.createDatabase());
  });
}

const openPostgres = (url, timeoutSeconds) => openDatabase({ kind: "postgres", url }, timeoutSeconds);
const buildUpsert = (name) => ({
  sql: "INSERT INTO signing_keys VALUES ($1, '') ON CONFLICT (name) DO UPDATE SET secret = 'again'",
  params: [name],
});
const startCalls = (
  db,
) => [db.read("SELECT 1", []), db.readOne("SELECT 1", []), db.write([buildUpsert("a")])];
const waitForRecovery = (db) =>
  waitUntil(async () => (await Promise.allSettled(startCalls(db))).every((call) => call.value));

async function assertAllUnavailable(db) {
  for (
    const { reason } of await Promise.allSettled(Array.from({ length: 20 }, () => startCalls(db)).flat())
  ) {
    assert.equal(reason?.name, "StorageUnavailable");
    assert(!inspect(reason).includes(DATABASE_PASSWORD));
  }
}

test("calls fail while the server is down, and work again once it is back", async (url) => {
  await using db = await openPostgres(url);
  await waitForRecovery(db);
  await cluster.stop();
  await assertAllUnavailable(db);
  await cluster.start();
  await waitForRecovery(db);
});

test("calls fail while the server is suspended, and succeed after it resumes", async (url) => {
  await using db = await openPostgres(url, 0.5);
  await waitForRecovery(db);
  await cluster.suspend();
  await assertAllUnavailable(db);
  await assertAllUnavailable(db);
  await cluster.resume();
  await waitForRecovery(db);
});

test("during a write, the server probes the connection that holds its locks", async (url) => {
  await using db = await openPostgres(url);
  const { rows } = await db.write([{
    sql: "SELECT current_setting('tcp_keepalives_idle') AS seconds",
    params: [],
  }]);
  assert.equal(rows[0][0].seconds, "4");
});

test("a write that loses a deadlock is retried", async (url) => {
  await using db = await openPostgres(url);
  await using competitor = postgres(url, { max: 1 });
  await competitor.unsafe("SET deadlock_timeout = '1h'; BEGIN; INSERT INTO signing_keys VALUES ('b', '')");
  await using blocker = postgres(url, { max: 1 });
  const buildLock = (number) => ({ sql: `SELECT pg_advisory_xact_lock(${number})`, params: [] });
  const waitForLockWaiters = (count) =>
    waitUntil(async () => (await db.read("SELECT 1 FROM pg_locks WHERE NOT granted", [])).length === count);
  // `blocker` makes our write the last to wait, and so the one that finds the deadlock.
  await blocker.unsafe(`BEGIN; ${buildLock(2).sql}`);
  const written = db.write([buildLock(1), buildLock(2), buildUpsert("b")]);
  await waitForLockWaiters(1);
  const competitorCommit = competitor.unsafe(`${buildLock(1).sql}; COMMIT`).execute();
  await waitForLockWaiters(2);
  await blocker.unsafe("COMMIT");
  await competitorCommit;
  assert((await written).ok);
});

test("a database that cannot be used is named with the reason, and never with the password", async (url) => {
  const latin = await cluster.createDatabase("ENCODING 'LATIN1' TEMPLATE template0");
  for (
    const [invalidUrl, reason] of [
      [url.replace(DATABASE_PASSWORD, "wrong-s3cret"), /password authentication failed/],
      [url.replace(DATABASE_PASSWORD, "12/s3cret"), /write these as %40, %2F and %3F/],
      [`${url}_missing`, /database "test_\d+_missing" does not exist/],
      [`${url}?sslmode=require`, /does not support SSL/],
      [latin, /has the encoding LATIN1/],
    ]
  ) {
    const error = await openPostgres(invalidUrl).then(assert.fail, (error) => error);
    assert.match(error.message, reason);
    assert.doesNotMatch(inspect(error), /s3cret/);
  }
});

test("keys keep code point order in a database with a language's collation", async () => {
  await using db = await openPostgres(
    await cluster.createDatabase("LOCALE_PROVIDER icu ICU_LOCALE 'en' TEMPLATE template0"),
  );
  await db.write(["a", "B", "é", "z"].map(buildUpsert));
  const rows = await db.read("SELECT name FROM signing_keys ORDER BY name", []);
  assert.deepEqual(rows.map((row) => row.name), ["B", "a", "z", "é"]);
});

test("a failed guard is explained in the server's log, and is not logged if it is alone", async (url) => {
  await using db = await openPostgres(url);
  const buildGuard = (alias) => ({ sql: `SELECT 1 AS ${alias} WHERE FALSE`, params: [], guard: true });
  assert.deepEqual(await db.write([buildGuard("only_statement")]), { ok: false, failedGuard: 0 });
  assert.deepEqual(await db.write([buildUpsert("a"), buildGuard("second_statement")]), {
    ok: false,
    failedGuard: 1,
  });
  const { log } = await waitUntil(async () => {
    const row = await db.readOne("SELECT pg_read_file(pg_current_logfile()) AS log", []);
    return row.log.includes("second_statement") && row;
  });
  assert.match(log, /ERROR: .*Not a fault: Bulkhead rolled back a conditional write/);
  assert.doesNotMatch(log, /only_statement/);
});
