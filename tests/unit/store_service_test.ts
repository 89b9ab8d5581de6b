import assert from "node:assert/strict";
import { createRemoteRecordStore } from "../../src/protocol/ipc/store_messages.ts";
import { StoreService } from "../../src/gateway/plugins/services/store_service.ts";

/** Sends `count` commits at once, and returns the peak number that ran concurrently. */
async function measureMaxConcurrency(count, commit) {
  const waiters = [];
  const channel = { buffered: 0, sendFrame: (_kind, id, _head, body) => waiters[id](body) };
  const service = new StoreService(channel, assert.fail);
  let running = 0;
  let maxRunning = 0;
  const database = {
    async commit() {
      maxRunning = Math.max(maxRunning, ++running);
      await new Promise(setImmediate);
      running--;
      return "committed";
    },
  };
  const records = createRemoteRecordStore((operation, message) =>
    new Promise((resolve) =>
      service.enqueueRequest(
        waiters.push(resolve) - 1,
        operation,
        new TextEncoder().encode(message),
        () => database,
      )
    )
  );
  const results = await Promise.all(
    Array.from({ length: count }, () => records.commit({ reads: [], listed: null, writes: [], ...commit })),
  );
  assert.ok(results.every((result) => result === "committed"));
  return maxRunning;
}

Deno.test("a sandbox's single writes reach the database together, and its wide commits a few at a time", async () => {
  const createEntries = (value) => Array.from({ length: 1000 }, (_, index) => [`key/${index}`, value]);
  assert.equal(
    await measureMaxConcurrency(512, { writes: [[crypto.randomUUID(), `"${"a".repeat(9000)}"`]] }),
    512,
  );
  assert.ok(await measureMaxConcurrency(20, { writes: createEntries("1") }) <= 4);
  assert.ok(await measureMaxConcurrency(20, { reads: createEntries(0) }) <= 4);
});
