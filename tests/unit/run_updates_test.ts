import assert from "node:assert/strict";
import postgres from "postgres";
import { createToken } from "../../src/storage/accounts/credentials.ts";
import { removeUser } from "../../src/storage/accounts/user_changes.ts";
import { createUser } from "../../src/storage/accounts/users.ts";
import { openDatabase } from "../../src/storage/open_database.ts";
import { claimThread } from "../../src/storage/threads/lease.ts";
import { createRunUpdates } from "../../src/storage/threads/run_updates.ts";
import {
  createThread,
  deleteThread,
  findThread,
  requestCancel,
  saveApprovalDecision,
} from "../../src/storage/threads/threads.ts";
import { createDatabaseTestSuite, SKIP_WITHOUT_POSTGRES, startPostgres } from "../support/postgres.ts";
import { waitUntil } from "../support/server.ts";

const testOnBothDatabases = createDatabaseTestSuite();

/** Leases 60 threads of alice, which exceeds the rows of one statement, and releases the second. */
async function createLeases(stack, storage) {
  const db = stack.adopt(await openDatabase(storage), (db) => db.close());
  await createUser(db, { id: "alice", username: "alice", isAdmin: false });
  const leases = await Promise.all(Array.from({ length: 60 }, async () => {
    const { id } = await createThread(db, "alice");
    return (await claimThread(db, id, "run", "start")).lease;
  }));
  await leases[1].write({ release: null });
  const writes = [];
  const updates = createRunUpdates({
    write: (statements) => (writes.push(statements), db.write(statements)),
  });
  const readThreads = () => Promise.all(leases.map(({ threadId }) => findThread(db, "alice", threadId)));
  return { db, leases, writes, updates, readThreads };
}

testOnBothDatabases(
  "concurrent answers and renewals share a write, and a lost lease stores nothing",
  async (createDatabase) => {
    await using stack = new AsyncDisposableStack();
    const { db, leases, writes, updates, readThreads } = await createLeases(stack, await createDatabase());
    await db.write([{ sql: "UPDATE threads SET lease_until = 1", params: [] }]);
    const partials = leases.map((_, index) => ({ message_id: "m", text: `第${index}\0` }));
    await Promise.all(
      leases.flatMap((lease, index) => [
        updates.savePartial(lease, partials[index]),
        updates.renewLease(lease, null),
      ]),
    );
    const threads = await readThreads();
    assert.deepEqual(threads.map(({ partial }) => partial), partials.with(1, null));
    assert.deepEqual(
      threads.map(({ leaseUntil }) => leaseUntil > Date.now()),
      leases.map((_, index) => index !== 1),
    );
    assert.equal(writes.length, 2);
  },
);

testOnBothDatabases("each renewal of a batch gets the requests for its own run", async (createDatabase) => {
  await using stack = new AsyncDisposableStack();
  const { db, leases, updates, readThreads } = await createLeases(stack, await createDatabase());
  await requestCancel(db, (await readThreads())[2]);
  for (const [seq, approval_id] of ["allowed", "denied", "open"].entries()) {
    await leases[3].write({ approvalRequest: { approval_id, seq, callId: "c", call: {} }, pause: {} });
  }
  await saveApprovalDecision(db, leases[3].threadId, "allowed", true);
  await saveApprovalDecision(db, leases[3].threadId, "denied", false);
  const request = { name: "test", expiresInDays: 1, preApproved: false };
  const [valid, expired] = [await createToken(db, "alice", request), await createToken(db, "alice", request)];
  await db.write([{ sql: "UPDATE credentials SET expires_at = 1 WHERE id = $1", params: [expired.id] }]);
  const tokenIds = { 4: valid.id, 5: expired.id, 6: "revoked" };

  const renewals = await Promise.all(
    leases.map((lease, index) => updates.renewLease(lease, null, tokenIds[index])),
  );
  const findIndexes = (predicate) => [...renewals.keys()].filter((index) => predicate(renewals[index]));
  assert.deepEqual(findIndexes((renewal) => renewal?.owner.id !== "alice"), [1]);
  assert.deepEqual(findIndexes((renewal) => renewal?.isCancelling), [2]);
  assert.deepEqual(findIndexes((renewal) => renewal?.decisions.length > 0), [3]);
  assert.deepEqual(renewals[3].decisions.toSorted(), [["allowed", true], ["denied", false]]);
  assert.deepEqual(findIndexes((renewal) => renewal?.isTokenRevoked), [5, 6]);
});

Deno.test("a slow deletion delays no other run's renewal", { ignore: SKIP_WITHOUT_POSTGRES }, async () => {
  await using stack = new AsyncDisposableStack();
  const { url } = stack.use(await startPostgres());
  const { db, leases, updates } = await createLeases(stack, { kind: "postgres", url });
  const bob = { id: "bob", username: "bob", isAdmin: false };
  await createUser(db, bob);
  const { lease: bobLease } = await claimThread(db, (await createThread(db, "bob")).id, "run", "start");
  const approvalRequest = { approval_id: "a", seq: 0, callId: "c", call: {} };
  for (const lease of [leases[0], bobLease]) await lease.write({ approvalRequest });

  let deletions;
  await stack.adopt(postgres(url), (sql) => sql.end()).begin(async (sql) => {
    // Each deletion locks its thread, and then waits for these rows.
    await sql`SELECT 1 FROM thread_approvals FOR UPDATE`;
    deletions = Promise.all([deleteThread(db, leases[0].threadId), removeUser(db, bob)]);
    await waitUntil(async () => (await sql`SELECT 1 FROM pg_locks WHERE NOT granted`).length === 2);
    const renewals = await Promise.all(
      [leases[0], bobLease, leases[2]].map((lease) => updates.renewLease(lease, null)),
    );
    assert.deepEqual(renewals.map(Boolean), [false, false, true]);
  });
  await deletions;
});
