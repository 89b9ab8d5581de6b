/** Several schedulers share a database and a fake clock, as replicas do. */
import assert from "node:assert/strict";
import { setImmediate as nextEventLoopTurn } from "node:timers/promises";
import { Scheduler } from "../../src/gateway/triggers/scheduler.ts";
import { openDatabase } from "../../src/storage/open_database.ts";
import { createFakeClock } from "../support/fake_clock.ts";
import { createDatabaseTestSuite } from "../support/postgres.ts";

const test = createDatabaseTestSuite();
const MINUTE_MS = 60_000;

async function createCluster(createStorage, startTime) {
  const database = await openDatabase(await createStorage());
  const clock = createFakeClock();
  const pendingQueries = new Set();
  let wallOffsetMs = Date.parse(startTime);
  const getWallTime = () => wallOffsetMs + clock.now();

  async function waitForQueries() {
    do {
      await Promise.allSettled(pendingQueries);
      await nextEventLoopTurn();
    } while (pendingQueries.size > 0);
  }

  const cluster = {
    /** `time` is that of the call, and `finish` ends it. */
    calls: [],
    blocksCalls: false,
    listTimes: () => cluster.calls.map(({ time }) => time),
    async startReplica(cron, timezone = "UTC") {
      const replica = { isConnected: true };
      const createQuery = (method) => (...args) => {
        if (!replica.isConnected) return Promise.reject(new Error("The database is unavailable."));
        const query = database[method](...args).finally(() => pendingQueries.delete(query));
        pendingQueries.add(query);
        return query;
      };
      const plugin = {
        spec: { name: "plugin", dataKey: "plugin", limits: { concurrency: 8 } },
        registration: { schedules: [{ name: "job", scope: "shared", cron, timezone }] },
      };
      const callTrigger = ({ signal, onHandlerEnd }) =>
        new Promise((resolve) => {
          const finishCall = () => (onHandlerEnd(), resolve({ ok: true }));
          const time = new Date(getWallTime()).toISOString().slice(5, 16);
          cluster.calls.push({ time, signal, finish: finishCall, timeOut: () => resolve({ ok: false }) });
          if (!cluster.blocksCalls) finishCall();
        });
      replica.scheduler = new Scheduler({
        catalog: { plugins: [plugin] },
        watchCatalog: () => new DisposableStack(),
      }, {
        db: { read: createQuery("read"), readOne: createQuery("readOne"), write: createQuery("write") },
        log: { warn() {} },
        clock,
        getWallTime,
        triggerCaller: { callTrigger },
      });
      await cluster.advance(0);
      return replica;
    },
    /** Advances both clocks, and lets the queries of each step finish. */
    async advance(durationMs, stepMs = 1000) {
      for (let elapsedMs = 0; elapsedMs <= durationMs; elapsedMs += stepMs) {
        await waitForQueries();
        await clock.advance(elapsedMs === 0 ? 0 : stepMs);
        await waitForQueries();
        await clock.advance(0);
      }
      await waitForQueries();
    },
    /** Moves the wall clock, and then lets every timer fire. */
    async skipMinutes(minutes) {
      wallOffsetMs += (minutes - 1) * MINUTE_MS;
      await cluster.advance(MINUTE_MS, 30_000);
    },
    [Symbol.asyncDispose]: () => waitForQueries().then(database.close),
  };
  return cluster;
}

test("an occurrence runs once on three replicas", async (createStorage) => {
  await using cluster = await createCluster(createStorage, "2030-01-01T00:00:00Z");
  for (let count = 0; count < 3; count++) await cluster.startReplica("* * * * *");
  await cluster.advance(3 * MINUTE_MS + 20_000, 10_000);
  assert.deepEqual(cluster.listTimes(), ["01-01T00:01", "01-01T00:02", "01-01T00:03"]);
});

test("occurrences missed during downtime become one, which a restart does not repeat", async (createStorage) => {
  await using cluster = await createCluster(createStorage, "2030-01-01T00:10:00Z");
  await (await cluster.startReplica("0 * * * *")).scheduler.stop(1000);
  await cluster.skipMinutes(300);
  await (await cluster.startReplica("0 * * * *")).scheduler.stop(1000);
  const { scheduler } = await cluster.startReplica("0 * * * *");
  assert.deepEqual(cluster.listTimes(), ["01-01T05:10"]);
  assert.equal((await scheduler.listSchedules())[0].next_run_at, "2030-01-01T06:00:00.000Z");
});

test("a changed expression has no missed occurrences", async (createStorage) => {
  await using cluster = await createCluster(createStorage, "2030-01-01T00:10:00Z");
  await (await cluster.startReplica("0 12 * * *")).scheduler.stop(1000);
  await cluster.skipMinutes(300);
  await cluster.startReplica("0 3 * * *");
  assert.deepEqual(cluster.calls, []);
});

/** In New York, 02:00 to 03:00 is skipped at 07:00 UTC on March 10, and 01:00 to 02:00 repeats at 06:00 on November 3. */
const DAYLIGHT_SAVING_CASES = [
  ["a repeated time runs once", "30 1 * * *", "2030-11-03T05:00:00Z", ["11-03T05:30"]],
  ["a repeated time in a list runs once", "30 1,13 * * *", "2030-11-03T05:00:00Z", ["11-03T05:30"]],
  ["a skipped time runs once", "30 2 * * *", "2030-03-10T06:00:00Z", ["03-10T07:00"]],
  ["an hourly schedule runs each hour", "30 * * * *", "2030-11-03T05:00:00Z", ["11-03T05:30", "11-03T06:30"]],
];
for (const [name, cron, startTime, expected] of DAYLIGHT_SAVING_CASES) {
  test(`when daylight saving time changes, ${name}, with a replica starting every 15 minutes`, async (createStorage) => {
    await using cluster = await createCluster(createStorage, startTime);
    for (let step = 0; step < 8; step++) {
      await cluster.startReplica(cron, "America/New_York");
      await cluster.skipMinutes(15);
    }
    assert.deepEqual(cluster.listTimes(), expected);
  });
}

test("no run starts until a handler that timed out has ended", async (createStorage) => {
  await using cluster = await createCluster(createStorage, "2030-01-01T00:00:00Z");
  cluster.blocksCalls = true;
  await cluster.startReplica("* * * * * *");
  const { scheduler } = await cluster.startReplica("* * * * * *");
  await cluster.advance(2000);
  cluster.calls[0].timeOut();
  await cluster.advance(20_000);
  assert.equal(await scheduler.runNow("plugin", "job"), "running");
  assert.equal(cluster.calls.length, 1);
  cluster.calls[0].finish();
  await cluster.advance(2000);
  assert.equal(cluster.calls.length, 2);
});

test("a replica that loses the database cancels its run before another starts one", async (createStorage) => {
  await using cluster = await createCluster(createStorage, "2030-01-01T00:00:00Z");
  cluster.blocksCalls = true;
  const first = await cluster.startReplica("* * * * * *");
  await cluster.advance(1000);
  first.isConnected = false;
  await cluster.startReplica("* * * * * *");
  await cluster.advance(8000);
  assert.deepEqual(cluster.calls.map(({ signal }) => signal.aborted), [true]);
  await cluster.advance(3000);
  assert.equal(cluster.calls.length, 2);
});

test("the run of a lost replica is listed as interrupted, and is not repeated", async (createStorage) => {
  await using cluster = await createCluster(createStorage, "2030-01-01T00:59:59Z");
  cluster.blocksCalls = true;
  const first = await cluster.startReplica("0 * * * *");
  await cluster.advance(1000);
  first.isConnected = false;
  const { scheduler } = await cluster.startReplica("0 * * * *");
  await cluster.advance(15_000);
  assert.partialDeepStrictEqual(await scheduler.listSchedules(), [{
    running: false,
    last_run: { outcome: "interrupted" },
  }]);
  assert.equal(cluster.calls.length, 1);
});
