import type { Clock, Timer } from "../../lib/async/clock.ts";
import { getErrorMessage } from "../../lib/errors.ts";
import type { Log } from "../../lib/log/log.ts";
import { DAY_MS } from "../../lib/units.ts";
import type { Database } from "../../storage/database.ts";
import { deleteExpiredEvents } from "../../storage/events/retention.ts";

/** Small, because on SQLite every other write waits for a batch. */
export const RETENTION_BATCH_ROWS = 100;
const BATCH_DELAY_MS = 50;
const FIRST_DELAY_MS = 1000;
const IDLE_DELAY_MS = 600_000;

/** Deletes events older than `retentionDays` in the background, until the result is disposed of. */
export function startRetention(db: Database, log: Log, clock: Clock, retentionDays: number): AsyncDisposable {
  let timer: Timer;
  let runningBatch: Promise<void> | undefined;

  function scheduleBatch(delayMs: number, startTime = 0): void {
    timer = clock.setTimeout(() => runningBatch = deleteBatch(startTime), delayMs);
  }

  async function deleteBatch(startTime: number): Promise<void> {
    const cutoffTime = Date.now() - retentionDays * DAY_MS;
    try {
      const deletedTimes = await deleteExpiredEvents(db, cutoffTime, RETENTION_BATCH_ROWS, startTime);
      if (deletedTimes.length >= RETENTION_BATCH_ROWS) {
        return scheduleBatch(BATCH_DELAY_MS, deletedTimes.reduce((a, b) => Math.max(a, b)));
      }
    } catch (error) {
      log.warn("cannot delete expired events", { error: getErrorMessage(error) });
    }
    scheduleBatch(IDLE_DELAY_MS);
  }

  scheduleBatch(FIRST_DELAY_MS);
  return {
    async [Symbol.asyncDispose]() {
      await runningBatch;
      timer.cancel();
    },
  };
}
