import assert from "node:assert/strict";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import fixture from "../fixtures/storage/schema_4/expected.json" with { type: "json" };
import { startService } from "../support/credentials.ts";
import { startModel } from "../support/model.ts";
import { SKIP_WITHOUT_POSTGRES, startPostgres } from "../support/postgres.ts";
import {
  assertCredentialWorks,
  assertGrantWorks,
  assertSampleData,
  createSampleHome,
  writeSampleData,
} from "../support/sample_data.ts";
import { createClient, getFixturePath, startServer } from "../support/server.ts";

const DATABASE_FILE = "db/bulkhead.sqlite";
/** The sample leaves these empty: `kept_data_test.ts` has a pending approval, and the others are short-lived. */
const EMPTY_TABLES = [
  "connection_flows",
  "mcp_approvals",
  "password_links",
  "setup_links",
  "thread_approvals",
];

let cluster;
Deno.test.beforeAll(async () => cluster = SKIP_WITHOUT_POSTGRES ? undefined : await startPostgres());
Deno.test.afterAll(() => cluster?.[Symbol.asyncDispose]());

/** The sorted rows of every table, as JSON. */
function readTables(home) {
  using db = new DatabaseSync(join(home.path, DATABASE_FILE));
  const names = db.prepare("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name").all();
  return Object.fromEntries(
    names.map((
      { name },
    ) => [name, db.prepare(`SELECT * FROM ${name}`).all().map((row) => JSON.stringify(row)).sort()]),
  );
}

async function copyThroughBackup(source, target) {
  await source.run(["backup", "copy"]);
  await target.run(["restore", join(source.cwd, "copy")]);
}

Deno.test("the data of every feature works after a restore into PostgreSQL, and back into SQLite", {
  ignore: SKIP_WITHOUT_POSTGRES,
}, async () => {
  await using model = startModel();
  await using service = startService();
  await using source = await createSampleHome({ model, service });
  await using postgresHome = await createSampleHome({ model, service, url: await cluster.createDatabase() });
  await using sqliteHome = await createSampleHome({ model, service });
  const expected = await writeSampleData(source, model);
  {
    // Only the removal of a single sign-on user writes this table.
    using db = new DatabaseSync(join(source.path, DATABASE_FILE));
    db.exec("INSERT INTO blocked_identities VALUES ('hash', 'id', 'zoe', 1)");
  }
  await copyThroughBackup(source, postgresHome);
  await copyThroughBackup(postgresHome, sqliteHome);

  const tables = readTables(source);
  assert.deepEqual(Object.keys(tables).filter((name) => tables[name].length === 0), EMPTY_TABLES);
  // A backup omits the signing keys, the secrets of webhooks, and the counters of the sign-in rate limits.
  const webhooks = tables.webhooks.map((row) => JSON.stringify({ ...JSON.parse(row), secret: null }));
  assert.deepEqual(readTables(sqliteHome), { ...tables, login_attempts: [], signing_keys: [], webhooks });
  for (const home of [postgresHome, sqliteHome]) {
    await using server = await startServer(home);
    await assertSampleData(server, expected);
    await assertCredentialWorks(server, expected, service);
    await assertGrantWorks(server, expected);
  }
});

/** The fixture's OAuth grant is not used, because it expires. */
async function assertFixtureOpens(url, loadData) {
  await using model = startModel();
  await using service = startService();
  // A changed `cron` has no missed occurrence, whose run would replace the stored one.
  await using home = await createSampleHome({ model, service, url, cron: "1 0 1 1 *" });
  await loadData(home);
  await using server = await startServer(home);
  await assertSampleData(server, fixture);
  // The service has another port than when the credential was saved.
  await createClient(server.url, fixture.token).post("/api/connections/tracker/consent", {
    origins: [service.origin],
  });
  await assertCredentialWorks(server, fixture, service);
}

Deno.test("a database of schema 4 opens, with all its data", () =>
  assertFixtureOpens(
    undefined,
    async (home) =>
      home.write(DATABASE_FILE, await Deno.readFile(getFixturePath("storage/schema_4/bulkhead.sqlite"))),
  ));

Deno.test("a backup of schema 4 restores into PostgreSQL, with all its data", {
  ignore: SKIP_WITHOUT_POSTGRES,
}, async () =>
  assertFixtureOpens(
    await cluster.createDatabase(),
    (home) => home.run(["restore", getFixturePath("storage/schema_4/bulkhead.backup")]),
  ));
