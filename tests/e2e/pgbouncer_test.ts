import assert from "node:assert/strict";
import { join } from "node:path";
import { callLedger, createLedgerConfig, readConsistentCounts } from "../support/ledger.ts";
import { SKIP_WITHOUT_PGBOUNCER, startPgBouncer } from "../support/pgbouncer.ts";
import { SKIP_WITHOUT_POSTGRES, startPostgres } from "../support/postgres.ts";
import { createHome, startServer } from "../support/server.ts";

Deno.test("behind PgBouncer in transaction mode", {
  ignore: SKIP_WITHOUT_POSTGRES || SKIP_WITHOUT_PGBOUNCER,
}, async (t) => {
  await using cluster = await startPostgres();
  await using pooler = await startPgBouncer(cluster);
  await using home = await createHome({ config: createLedgerConfig(pooler.url) });
  await using server = await startServer(home, { tokens: { alice: await home.addUser("alice") } });
  const alice = server.as("alice");

  await t.step("100 concurrent clients each read their own writes", async () => {
    await Promise.all(Array.from({ length: 100 }, async (_, index) => {
      const entry = { key: `key${index}`, value: String(index).repeat(100 * index + 1) };
      await callLedger(alice, "set", entry);
      assert.equal(await callLedger(alice, "get", { key: entry.key }), entry.value);
      const { body: thread } = await alice.post("/api/threads");
      assert.equal((await alice.get(`/api/threads/${thread.thread_id}`)).status, 200);
    }));
  });

  await t.step("conflicting transactions are serialized", async () => {
    await Promise.all(Array.from({ length: 20 }, () => callLedger(alice, "count")));
    assert.equal(await readConsistentCounts(alice), 20);
  });

  await t.step("a backup restores through the pooler", async () => {
    const path = join(home.cwd, "pooled.backup");
    await home.run(["backup", path]);
    const name = new URL(await cluster.createDatabase()).pathname;
    await using target = await createHome({ config: { storage: { url: new URL(name, pooler.url).href } } });
    await target.run(["restore", path]);
    assert.match(await target.run(["users", "list"]), /alice/);
  });
});
