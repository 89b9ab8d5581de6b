import assert from "node:assert/strict";
import { once } from "node:events";
import { createModelHooks } from "../../src/gateway/middleware/model_hooks.ts";
import { createRunManager } from "../../src/gateway/runs/run_manager.ts";
import { createLog } from "../../src/lib/log/log.ts";
import { createUser } from "../../src/storage/accounts/users.ts";
import { openDatabase } from "../../src/storage/open_database.ts";
import { claimThread } from "../../src/storage/threads/lease.ts";
import { createThread, findThread, isLeased } from "../../src/storage/threads/threads.ts";
import { createFakeClock } from "../support/fake_clock.ts";
import { waitUntil } from "../support/server.ts";

const registry = {
  catalog: {
    plugins: [],
    models: [],
    skills: [],
    missingGuards: [],
    agents: { default: { instructions: "" } },
  },
};
/** The tool `pay` requests approval, and any other waits until it is cancelled. */
const toolDispatcher = {
  listTools: () => [],
  hasTool: () => true,
  assertGuardsLoaded() {},
  async callTool(call, { approve, signal }) {
    if (call.name === "pay") return { content: await approve(call) ? "paid" : "denied", isError: false };
    if (!signal.aborted) await once(signal, "abort");
    return { content: "cancelled", isError: true };
  },
};
const createRequester = () => ({ principal: { userId: "alice" }, requestId: "request", preApproved: false });

async function createReplica() {
  const dir = await Deno.makeTempDir();
  const db = await openDatabase({ kind: "sqlite", dir });
  await createUser(db, { id: "alice", username: "alice", isAdmin: false });
  const clock = createFakeClock();
  const log = createLog("json", () => {});
  const hooks = createModelHooks({ registry });
  const manager = createRunManager({
    db,
    config: { limits: { userStorageMb: 1024 } },
    registry,
    log,
    toolDispatcher,
    hooks,
    clock,
    authorize: () => true,
  });
  const readThread = (id) => findThread(db, "alice", id);

  async function advanceUntil(isDone) {
    while (!await isDone()) {
      assert(clock.now() < 500_000, `Timed out waiting for ${isDone}`);
      await clock.advance(100);
      // Keeps the fake time from running ahead of the database's queued writes.
      await db.write([{ sql: "SELECT 1", params: [] }]);
    }
  }

  async function startToolRun(name, threadId = undefined) {
    threadId ??= (await createThread(db, "alice")).id;
    const run = { threadId, isOpen: true, events: [] };
    const subscriber = {
      sendEvent: (event) => run.events.push(event),
      close: () => run.isOpen = false,
      isOpen: () => run.isOpen,
    };
    const request = { tool: { name, args: {} } };
    run.rejection = await manager.startRun(
      await readThread(threadId),
      request,
      createRequester(),
      subscriber,
    );
    const expectedType = name === "pay" ? "approval" : "message";
    await advanceUntil(() => run.rejection || run.events.some(({ type }) => type === expectedType));
    return run;
  }

  async function drainRuns() {
    let isDrained = false;
    manager.drainRuns().then(() => isDrained = true);
    await advanceUntil(() => isDrained);
  }

  return {
    db,
    clock,
    manager,
    readThread,
    advanceUntil,
    startToolRun,
    drainRuns,
    async [Symbol.asyncDispose]() {
      await drainRuns();
      await db.close();
      await Deno.remove(dir, { recursive: true });
    },
  };
}

Deno.test("a run that waits for approval without a subscriber is suspended after 60 s", async () => {
  await using replica = await createReplica();
  const run = await replica.startToolRun("pay");
  run.isOpen = false;
  await replica.advanceUntil(async () => !isLeased(await replica.readThread(run.threadId)));
  assert(replica.clock.now() > 60_000 && replica.clock.now() < 90_000, `${replica.clock.now()} ms`);
  assert.equal((await replica.readThread(run.threadId)).paused, true);
});

Deno.test("a run that waits for approval keeps its lease while it has a subscriber", async () => {
  await using replica = await createReplica();
  const run = await replica.startToolRun("pay");
  await replica.advanceUntil(async () => {
    assert(isLeased(await replica.readThread(run.threadId)));
    return replica.clock.now() > 90_000;
  });
  assert(run.isOpen);
});

Deno.test("a decision resumes a suspended run", async () => {
  await using replica = await createReplica();
  const run = await replica.startToolRun("pay");
  const readThread = () => replica.readThread(run.threadId);
  run.isOpen = false;
  await replica.advanceUntil(async () => !isLeased(await readThread()));
  const { approval_id } = run.events.at(-1).approval;
  assert.equal(
    await replica.manager.answerApproval(await readThread(), approval_id, true, createRequester()),
    undefined,
  );
  assert.deepEqual(await waitUntil(async () => (await readThread()).result), { status: "completed" });
});

Deno.test("a shutdown ends a busy run after 10 s", async () => {
  await using replica = await createReplica();
  const run = await replica.startToolRun("hang");
  const startMs = replica.clock.now();
  await replica.drainRuns();
  assert(replica.clock.now() - startMs > 10_000);
  assert.match(run.events.at(-1).detail, /server shut down during this run/);
});

Deno.test("a run whose expired lease was taken over ends at its next heartbeat", async () => {
  await using replica = await createReplica();
  const run = await replica.startToolRun("hang");
  await replica.db.write([{ sql: "UPDATE threads SET lease_until = 1", params: [] }]);
  assert(await claimThread(replica.db, run.threadId, "successor", "start"));
  await replica.advanceUntil(() => !run.isOpen);
  assert.match(run.events.at(-1).detail, /another run took it over/);
});

Deno.test("the total size of the threads of a user's runs is limited", async () => {
  await using replica = await createReplica();
  const { db, manager, startToolRun, readThread } = replica;
  const entries = [{ message: { id: "m", type: "human", content: "汉".repeat(12_000_000) } }];
  const [first, second] = [await createThread(db, "alice"), await createThread(db, "alice")];
  for (const { id } of [first, second]) {
    const { lease } = await claimThread(db, id, "run", "start");
    await lease.write({ messages: { from: 0, entries, rewritten: false, title: "" }, release: null });
  }
  await startToolRun("pay");
  assert.equal((await startToolRun("pay", first.id)).rejection, undefined);
  assert.equal((await startToolRun("pay", second.id)).rejection, "too_large");
  await manager.cancelRun(await readThread(first.id), createRequester());
  assert.equal((await startToolRun("pay", second.id)).rejection, undefined);
});
