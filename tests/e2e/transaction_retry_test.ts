import assert from "node:assert/strict";
import { startBulkhead } from "../support/server.ts";

const PLUGIN_SOURCE = `
  /** The first attempt conflicts on one key, and each retry runs onRetry. */
  function runConflictingTransaction(store, onRetry) {
    let attemptCount = 0;
    return store.transaction(async (tx) => {
      await tx.get("key");
      return attemptCount++ === 0 ? await store.set("key", crypto.randomUUID()) : await onRetry();
    });
  }

  async function handler(_payload, { store }) {
    const [started, resumed] = [Promise.withResolvers(), Promise.withResolvers()];
    const stalled = runConflictingTransaction(store, () => {
      started.resolve();
      return resumed.promise;
    });
    await started.promise;
    resumed.resolve(await runConflictingTransaction(store, () => "committed"));
    return await stalled;
  }

  export const install = (host) =>
    host.plugin({ namespace: "retry", title: "Retry", enabled: true, backend: [{ name: "run", handler }] });`;

Deno.test("a stalled transaction retry does not block another retry on the same key", async () => {
  await using server = await startBulkhead({
    files: { "retry.ts": PLUGIN_SOURCE },
    config: { plugins: [{ use: "./retry.ts", limits: { timeout_seconds: 15 } }] },
  });
  const { status, body } = await server.as("alice").action("retry", "run");
  assert.deepEqual([status, body], [200, "committed"]);
});
