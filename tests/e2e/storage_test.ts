import assert from "node:assert/strict";
import { callLedger, createLedgerConfig, readConsistentCounts } from "../support/ledger.ts";
import { DATABASE_PASSWORD, SKIP_WITHOUT_POSTGRES, startPostgres } from "../support/postgres.ts";
import { createHome, shouldSkipSuite, startBulkhead, startServer, waitUntil } from "../support/server.ts";

const runConcurrently = (count, operation) =>
  Promise.all(Array.from({ length: count }, (_, index) => operation(index)));

async function assertSerializedCounts(callers, transactionCount) {
  const numbers = await runConcurrently(
    transactionCount,
    (index) => callLedger(callers[index % callers.length], "count"),
  );
  assert.deepEqual(
    numbers.sort((a, b) => a - b),
    await runConcurrently(transactionCount, (index) => index + 1),
  );
  for (const caller of callers) assert.equal(await readConsistentCounts(caller), transactionCount);
}

/** Writes from many connections, kills the gateway, and returns what it had acknowledged. */
async function killWhileWriting(server) {
  const acknowledged = { keys: [], count: 0 };
  const alice = server.as("alice");
  const writers = runConcurrently(16, async (writer) => {
    for (let n = 0;; n++) {
      const key = `write/${writer}/${n}`;
      const reply = await alice.action("test.ledger", writer < 2 ? "count" : "set", { key, value: key })
        .catch(() => {});
      if (reply?.status !== 200) return;
      if (writer < 2) acknowledged.count = Math.max(acknowledged.count, reply.body);
      else acknowledged.keys.push(key);
    }
  });
  const args = ["-P", `${server.pid}`, "-f", "gateway"];
  const gateway = Number(
    new TextDecoder().decode((await new Deno.Command("pgrep", { args }).output()).stdout),
  );
  assert(gateway > 1);
  await waitUntil(() => acknowledged.keys.length > 300);
  Deno.kill(gateway, "SIGKILL");
  await server.stop("SIGKILL");
  await writers;
  return acknowledged;
}

async function assertWritesPersisted(caller, { keys, count }) {
  const stored = await callLedger(caller, "all", { prefix: "write/" });
  assert.deepEqual(keys.filter((key) => stored[key] !== key), []);
  assert(await readConsistentCounts(caller) >= count);
}

const resources = new AsyncDisposableStack();
let sqliteServer, cluster, replicas;

Deno.test.beforeAll(async () => {
  sqliteServer = resources.use(
    await startBulkhead({ config: createLedgerConfig(undefined, { storage_mb: 1 }) }),
  );
  if (SKIP_WITHOUT_POSTGRES) return;
  cluster = resources.use(await startPostgres());
  const tokens = {};
  replicas = await runConcurrently(2, async () => {
    const home = resources.use(await createHome({ config: createLedgerConfig(cluster.url) }));
    return resources.use(await startServer(home, { tokens }));
  });
  tokens.alice = await replicas[0].home.addUser("alice");
});
Deno.test.afterAll(() => resources.disposeAsync());

Deno.test("300 concurrent transactions on one key all commit on SQLite", async () => {
  await assertSerializedCounts([sqliteServer.as("alice")], 300);
});

Deno.test("a write that exceeds storage_mb fails, and one that frees space succeeds", async () => {
  const setValue = (key, length) =>
    sqliteServer.as("bob").action("test.ledger", "set", { key, value: "x".repeat(length) });
  for (const key of "abcd") assert.equal((await setValue(key, 250_000)).status, 200);
  assert.equal((await setValue("e", 250_000)).status, 502);
  await sqliteServer.waitForLog(/storage is full/);
  for (const key of "abcde") assert.equal((await setValue(key, 1)).status, 200);
});

// Keep this test after the others on SQLite: it kills `sqliteServer`.
Deno.test("SIGKILL loses no acknowledged write on SQLite", async () => {
  const acknowledged = await killWhileWriting(sqliteServer);
  await using restarted = await startServer(sqliteServer.home, { tokens: sqliteServer.tokens });
  await assertWritesPersisted(restarted.as("alice"), acknowledged);
});

Deno.test("300 concurrent transactions on one key all commit through two replicas", {
  ignore: SKIP_WITHOUT_POSTGRES,
}, async () => {
  await assertSerializedCounts(replicas.map((replica) => replica.as("alice")), 300);
});

// Later tests must not use `replicas[0]`, which this test kills.
Deno.test(
  "SIGKILL of one replica loses no acknowledged write",
  { ignore: SKIP_WITHOUT_POSTGRES },
  async () => {
    const [killed, survivor] = replicas;
    await assertWritesPersisted(survivor.as("alice"), await killWhileWriting(killed));
  },
);

Deno.test("calls get 503 while PostgreSQL is stopped, and succeed after it restarts", {
  ignore: SKIP_WITHOUT_POSTGRES,
}, async () => {
  const server = replicas[1];
  const callAction = (action) =>
    server.as("alice").action("test.ledger", action, { key: "key", value: "value" });
  assert.equal((await callAction("get")).status, 200);
  await cluster.stop();
  const replies = await Promise.all([
    callAction("set"),
    callAction("get"),
    server.as("alice").get("/api/threads"),
  ]);
  await cluster.start();
  for (const { status, body } of replies) {
    assert.deepEqual([status, body], [503, { detail: "The database is unavailable. Try again shortly." }]);
  }
  await waitUntil(async () => (await callAction("set")).status === 200);
  await waitUntil(async () => (await callAction("get")).body === "value");
  assert(!server.stderr.join().includes(DATABASE_PASSWORD));
});

const hasOpenssl = await Promise.try(() => new Deno.Command("openssl", { args: ["version"] }).output()).catch(
  () => {},
);

Deno.test("PostgreSQL connections are encrypted by default, and verified when sslmode asks for it", {
  ignore: SKIP_WITHOUT_POSTGRES || shouldSkipSuite("openssl", hasOpenssl),
}, async () => {
  await using home = await createHome();
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes";
  for (
    const args of [
      `${request} -subj /CN=authority -keyout ca.key -out ca.crt`,
      `${request} -subj /CN=database -keyout server.key -out server.crt -CA ca.crt -CAkey ca.key` +
      " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ]
  ) assert((await new Deno.Command("openssl", { args: args.split(" "), cwd: home.cwd }).output()).success);
  const files = { "pg_hba.conf": "hostssl all all 127.0.0.1/32 scram-sha-256\n" };
  for (const name of ["server.key", "server.crt"]) {
    files[name] = await Deno.readTextFile(`${home.cwd}/${name}`);
  }
  await using cluster = await startPostgres({ settings: { ssl: "on" }, files });

  for (
    const [query, expectedStderr] of [
      ["", /^$/],
      ["sslmode=require", /^$/],
      [`sslmode=verify-full&sslrootcert=${home.cwd}/ca.crt`, /^$/],
      ["sslmode=verify-full", /PostgreSQL is unavailable: .*(certificate|issuer)/i],
      ["sslmode=disable", /PostgreSQL is unavailable: .*no encryption/],
    ]
  ) {
    await home.configure({ storage: { url: `${cluster.url}?${query}` } });
    assert.match((await home.cli(["users", "list"])).stderr, expectedStderr);
  }
});
