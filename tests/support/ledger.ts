/** Drives the plugin in fixtures/storage/ledger.ts. */
import assert from "node:assert/strict";
import { getFixturePath } from "./server.ts";

/** A config with the ledger, on PostgreSQL if there is a `url`. */
export function createLedgerConfig(url = undefined, limits = {}) {
  return {
    ...url && { storage: { url } },
    plugins: [{ use: getFixturePath("storage/ledger.ts"), limits: { action_result_kib: 4096, ...limits } }],
  };
}

/** Calls an action that must succeed, and returns its result. */
export async function callLedger(caller, action, payload = {}) {
  const { status, body } = await caller.action("test.ledger", action, payload);
  assert.equal(status, 200, JSON.stringify(body));
  return body;
}

/** Checks that every transaction of `count` was applied atomically, and returns their number. */
export async function readConsistentCounts(caller) {
  const count = await callLedger(caller, "get", { key: "count" });
  const receipts = await callLedger(caller, "all", { prefix: "receipt/" });
  assert.deepEqual(
    receipts,
    Object.fromEntries(Array.from({ length: count }, (_, n) => [`receipt/${n + 1}`, true])),
  );
  return count;
}
