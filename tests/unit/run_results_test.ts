import assert from "node:assert/strict";
import { followRemoteRun } from "../../src/gateway/runs/remote_runs.ts";
import { SYSTEM_CLOCK } from "../../src/lib/async/clock.ts";
import { createUser } from "../../src/storage/accounts/users.ts";
import { openDatabase } from "../../src/storage/open_database.ts";
import { MAX_ARCHIVED_RESULTS } from "../../src/storage/threads/run_results.ts";
import { claimThread } from "../../src/storage/threads/lease.ts";
import { createThread, findThread } from "../../src/storage/threads/threads.ts";
import { createDatabaseTestSuite } from "../support/postgres.ts";

const test = createDatabaseTestSuite();
const FAILED = { status: "failed", detail: 'The "model" failed.' };

/** Follows a run that ends with `result` (`null`: its replica dies), and is superseded before the next poll. */
async function followSupersededRun(db, { result, completedBefore = 0, completedAfter = 0 }) {
  await createUser(db, { id: "alice", username: "alice", isAdmin: false });
  const { id } = await createThread(db, "alice");
  const claimLease = async () => (await claimThread(db, id, crypto.randomUUID(), "start")).lease;
  async function completeRuns(count) {
    for (let index = 0; index < count; index++) {
      await (await claimLease()).write({ release: { status: "completed" } });
    }
  }
  await completeRuns(completedBefore);
  const lease = await claimLease();
  const snapshot = await findThread(db, "alice", id);
  await lease.write({ release: result });
  await completeRuns(completedAfter);
  await claimLease();
  const events = [];
  const subscriber = { sendEvent: (event) => events.push(event), close() {}, isOpen: () => true };
  await followRemoteRun({ db, clock: SYSTEM_CLOCK }, "alice", snapshot, subscriber, () => false);
  return events.at(-1);
}

test("a follower gets the outcome of its run, not of a later one", async (createStorage) => {
  await using db = await openDatabase(await createStorage());
  for (const completedAfter of [0, 1, MAX_ARCHIVED_RESULTS - 1]) {
    const done = await followSupersededRun(db, { result: FAILED, completedBefore: 1, completedAfter });
    assert.deepEqual(done, { type: "done", ...FAILED });
  }
});

test("a superseded run whose replica died is reported as failed", async (createStorage) => {
  await using db = await openDatabase(await createStorage());
  for (const completedBefore of [0, MAX_ARCHIVED_RESULTS + 1]) {
    const { status, detail } = await followSupersededRun(db, { result: null, completedBefore });
    assert.equal(status, "failed");
    assert.match(detail, /server stopped during this run/);
  }
});

test("an evicted outcome is reported as unknown, never as completed", async (createStorage) => {
  await using db = await openDatabase(await createStorage());
  const { status, detail } = await followSupersededRun(db, {
    result: FAILED,
    completedAfter: MAX_ARCHIVED_RESULTS,
  });
  assert.equal(status, "failed");
  assert.match(detail, /outcome of this run is unknown/);
});
