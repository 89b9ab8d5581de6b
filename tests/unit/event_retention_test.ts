import assert from "node:assert/strict";
import { RETENTION_BATCH_ROWS, startRetention } from "../../src/gateway/events/retention.ts";
import { createFakeClock } from "../support/fake_clock.ts";

Deno.test("retention continues while its batches are full, and resumes after a failure", async () => {
  const clock = createFakeClock();
  const results = [RETENTION_BATCH_ROWS, RETENTION_BATCH_ROWS, 3, new Error("outage"), 0];
  const cutoffTimes = [];
  const warnings = [];
  const db = {
    write([{ params }]) {
      cutoffTimes.push(params[0]);
      const result = results.shift();
      return result instanceof Error
        ? Promise.reject(result)
        : Promise.resolve({ ok: true, rows: [Array(result).fill({ time: 1 })] });
    },
  };
  await using _retention = startRetention(db, { warn: (message) => warnings.push(message) }, clock, 30);
  await clock.advance(60_000);
  assert.equal(cutoffTimes.length, 3);
  assert.equal(Math.round((Date.now() - cutoffTimes[0]) / 86_400_000), 30);
  await clock.advance(1_200_000);
  assert.equal(cutoffTimes.length, 5);
  assert.deepEqual(warnings, ["cannot delete expired events"]);
});

Deno.test("a retention batch starts where the previous one ended, until one is not full", async () => {
  const clock = createFakeClock();
  const createRows = (count, firstTime) =>
    Array.from({ length: count }, (_, index) => ({ time: firstTime + index }));
  const results = [createRows(RETENTION_BATCH_ROWS, 1).reverse(), createRows(3, 500), []];
  const startTimes = [];
  const db = {
    write([{ params }]) {
      startTimes.push(params[2]);
      return Promise.resolve({ ok: true, rows: [results.shift()] });
    },
  };
  await using _retention = startRetention(db, {}, clock, 30);
  await clock.advance(660_000);
  assert.deepEqual(startTimes, [0, RETENTION_BATCH_ROWS, 0]);
});
