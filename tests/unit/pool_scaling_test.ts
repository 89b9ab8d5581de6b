import assert from "node:assert/strict";
import { EMPTY_REGISTRATION } from "../../src/protocol/registration/registration_rules.ts";
import { startMemoryPlugin } from "../support/memory_runtime.ts";

const LATE_TOOL = {
  tools: [{ name: "late", description: "Late.", needsApproval: false, inputSchema: { type: "object" } }],
};
const GUARDED = { ...EMPTY_REGISTRATION, middleware: [{ name: "guard", hooks: ["wrapToolCall"] }] };
/** With the default `memoryMb`, one such input fits in a process and two do not. */
const LARGE_INPUT = "x".repeat(7 * 1024 * 1024);

/** Starts a plugin whose second process has completed one call of bob's. */
async function startTwoProcesses(limits = {}) {
  const plugin = await startMemoryPlugin(limits);
  plugin.runtimes[0].setStatus({ availability: "paused" });
  plugin.callAction({ userId: "bob" });
  await plugin.clock.advance(0);
  plugin.runtimes[1].completeCall();
  plugin.runtimes[0].setStatus({ availability: "available" });
  return plugin;
}

Deno.test("concurrent calls to a responsive process start no other", async () => {
  const { callAction, clock, countCalls } = await startMemoryPlugin();
  for (let index = 0; index < 100; index++) callAction({ userId: `user${index}` });
  await clock.advance(1000);
  assert.deepEqual(countCalls(), [100]);
});

Deno.test("a recalled call goes to a new process", async () => {
  const { callAction, clock, runtimes } = await startMemoryPlugin();
  const outcome = callAction();
  runtimes[0].setStatus({ availability: "paused" });
  runtimes[0].emitEvent({ type: "recalled", calls: runtimes[0].calls });
  await clock.advance(0);
  runtimes[1].completeCall();
  assert.deepEqual(await outcome, { ok: true, json: "1" });
});

Deno.test("a recalled call that was cancelled is not sent again", async () => {
  const { callAction, clock, countCalls, runtimes } = await startMemoryPlugin();
  const controller = new AbortController();
  callAction({ signal: controller.signal });
  controller.abort();
  runtimes[0].emitEvent({ type: "recalled", calls: runtimes[0].calls });
  await clock.advance(0);
  assert.deepEqual(countCalls(), [1]);
});

Deno.test("saturated processes grow to limits.processes, and share the calls", async () => {
  const { callAction, clock, countCalls, runtimes } = await startMemoryPlugin({ processes: 2 });
  for (const index of [0, 1]) {
    runtimes[index].setStatus({ availability: "saturated" });
    await clock.advance(0);
  }
  for (let index = 0; index < 6; index++) callAction();
  assert.deepEqual(countCalls(), [3, 3]);
});

Deno.test("a user's calls prefer the process that they last used", async () => {
  const { callAction, countCalls } = await startTwoProcesses();
  for (const userId of ["alice", "bob", "bob"]) callAction({ userId });
  assert.deepEqual(countCalls(), [1, 3]);
});

Deno.test("under a light load the pool shrinks to its oldest process", async () => {
  const { callAction, clock, listStopped, runtimes } = await startTwoProcesses();
  for (let second = 0; second < 22; second++) {
    callAction({ userId: "bob" });
    for (const runtime of runtimes) {
      if (runtime.calls.at(-1)?.resolve) runtime.completeCall(runtime.calls.length - 1);
    }
    await clock.advance(1000);
  }
  assert.deepEqual(listStopped(), [false, true]);
});

Deno.test("a run's hook waits for the run's process, and starts no other", async () => {
  const { callHook, clock, countCalls, runtimes } = await startMemoryPlugin();
  callHook({ runId: "run" });
  runtimes[0].setStatus({ availability: "paused" });
  callHook({ runId: "run" });
  await clock.advance(1000);
  assert.deepEqual(countCalls(), [1]);
  runtimes[0].setStatus({ availability: "available" });
  assert.deepEqual(countCalls(), [2]);
});

Deno.test("a run's first hook can be recalled to another process", async () => {
  const { callHook, clock, countCalls, runtimes } = await startMemoryPlugin();
  callHook({ runId: "run" });
  runtimes[0].setStatus({ availability: "paused" });
  runtimes[0].emitEvent({ type: "recalled", calls: runtimes[0].calls });
  await clock.advance(0);
  assert.deepEqual(countCalls(), [1, 1]);
});

Deno.test("an idle process stops at limits.idle_timeout_seconds, and the next call starts one", async () => {
  const { callAction, clock, countCalls, dispatcher, pool } = await startMemoryPlugin({
    idleTimeoutSeconds: 5,
  });
  await clock.advance(4999);
  assert.equal(pool.state, "running");
  await clock.advance(1);
  assert.equal(pool.state, "idle");
  callAction();
  await clock.advance(0);
  assert.deepEqual([pool.state, countCalls(), dispatcher.metrics.restartCount], ["running", [0, 1], 0]);
});

Deno.test("a new process waits for the shutdown callbacks of the idle one", async () => {
  const { callAction, clock, countCalls, runtimes } = await startMemoryPlugin({ idleTimeoutSeconds: 5 });
  runtimes[0].shutdown = new Promise((resolve) => clock.setTimeout(resolve, 7000));
  await clock.advance(5000);
  callAction();
  await clock.advance(1999);
  assert.deepEqual(countCalls(), [0]);
  await clock.advance(1);
  assert.deepEqual(countCalls(), [0, 1]);
});

Deno.test("idle_timeout_seconds: 0 never stops the last process", async () => {
  const { clock, listStopped } = await startTwoProcesses({ idleTimeoutSeconds: 0 });
  await clock.advance(400_000);
  assert.deepEqual(listStopped(), [false, true]);
});

for (
  const [cause, pinRuntime] of Object.entries({
    "a timer": (runtime) => runtime.setStatus({ holdsTimer: true }),
    "a late tool": (runtime) => runtime.emitEvent({ type: "registered", addition: LATE_TOOL }),
  })
) {
  Deno.test(`a process with ${cause} becomes the only one, and is never idle`, async () => {
    const { callAction, clock, listStopped, runtimes } = await startTwoProcesses({ idleTimeoutSeconds: 1 });
    pinRuntime(runtimes[1]);
    await clock.advance(20_000);
    runtimes[1].setStatus({ availability: "paused" });
    callAction();
    await clock.advance(1000);
    assert.deepEqual(listStopped(), [true, false]);
  });
}

Deno.test("a guard stays in force when the process that a call starts lacks it", async () => {
  const plugin = await startMemoryPlugin({ idleTimeoutSeconds: 1 }, { registration: GUARDED });
  await plugin.clock.advance(1000);
  plugin.registration = EMPTY_REGISTRATION;
  plugin.callHook();
  await plugin.clock.advance(0);
  assert.deepEqual([plugin.pool.registration.middleware, plugin.pool.needsReload], [
    GUARDED.middleware,
    true,
  ]);
});

Deno.test("an additional process with different middleware gets no call", async () => {
  const plugin = await startMemoryPlugin();
  plugin.registration = GUARDED;
  plugin.runtimes[0].setStatus({ availability: "paused" });
  plugin.callAction();
  await plugin.clock.advance(0);
  assert.match(plugin.pool.restartError, /different middleware/);
  assert.deepEqual(new Set(plugin.countCalls()), new Set([0]));
});

Deno.test("a stuck process is stopped only after its other call has ended", async () => {
  const { callAction, clock, listStopped, runtimes } = await startMemoryPlugin({ processes: 1 });
  callAction();
  runtimes[0].emitEvent({ type: "stuck", reason: { kind: "stuck" } });
  await clock.advance(20_000);
  assert.deepEqual(listStopped(), [false, false]);
  runtimes[0].completeCall();
  assert.deepEqual(listStopped(), [true, false]);
});

Deno.test("a large input waits until an earlier one is released, while a small one does not", async () => {
  const { callHook, clock, countCalls, runtimes } = await startMemoryPlugin({ processes: 1 });
  for (const input of [LARGE_INPUT, LARGE_INPUT, "{}"]) callHook({ input });
  await clock.advance(0);
  assert.deepEqual(countCalls(), [2]);
  runtimes[0].completeCall();
  await clock.advance(0);
  assert.deepEqual(countCalls(), [3]);
});

Deno.test("a large input inside its own plugin's wrap hook does not wait for that hook", async () => {
  const { callHook, countCalls, dispatcher, runtimes } = await startMemoryPlugin({
    processes: 1,
    memoryMb: 96,
  });
  const callInnerHook = () => callHook({ input: LARGE_INPUT, enclosingHook: { pluginName: "memory" } });
  callHook({ input: LARGE_INPUT, next: callInnerHook });
  dispatcher.runNext(runtimes[0].calls[0], "{}");
  assert.deepEqual(countCalls(), [2]);
});

Deno.test("under per_user each user has one process, and the first process gets no call", async () => {
  const { callAction, clock, runtimes } = await startMemoryPlugin({}, { isolation: "per_user" });
  for (const userId of ["alice", "bob", "alice"]) callAction({ userId });
  await clock.advance(0);
  assert.deepEqual(
    runtimes.map(({ userId, calls }) => [userId, calls.map(({ context }) => context.principal.userId)]),
    [[undefined, []], ["alice", ["alice", "alice"]], ["bob", ["bob"]]],
  );
});

Deno.test("under per_user a process changes no registration", async () => {
  const plugin = await startMemoryPlugin({}, { isolation: "per_user" });
  plugin.registration = { ...EMPTY_REGISTRATION, ...LATE_TOOL };
  plugin.callAction();
  await plugin.clock.advance(0);
  assert.throws(
    () => plugin.runtimes[1].emitEvent({ type: "registered", addition: LATE_TOOL }),
    /only during install/,
  );
  assert.deepEqual(plugin.pool.registration.tools, []);
});

Deno.test("under per_user a timer does not prevent the idle stop", async () => {
  const plugin = await startMemoryPlugin({ idleTimeoutSeconds: 1 }, { isolation: "per_user" });
  plugin.callAction();
  await plugin.clock.advance(0);
  plugin.runtimes[1].completeCall();
  plugin.runtimes[1].setStatus({ holdsTimer: true });
  await plugin.clock.advance(1000);
  assert.equal(plugin.pool.state, "idle");
});
