import assert from "node:assert/strict";
import { createMemoryHost, startMemoryPlugin } from "../support/memory_runtime.ts";

/** Starts the plugins one second apart, under one `sandbox.max_processes`. */
async function startPlugins(maxProcesses, pluginCount) {
  const host = createMemoryHost(maxProcesses);
  const plugins = [];
  for (let index = 0; index < pluginCount; index++) {
    plugins.push(await startMemoryPlugin({}, { host, name: `plugin${index}` }));
    await host.clock.advance(1000);
  }
  return { ...host, host, plugins, listStates: () => plugins.map(({ pool }) => pool.state) };
}

Deno.test("past max_processes the least recently used idle process is stopped", async () => {
  const { clock, listStates, plugins } = await startPlugins(2, 3);
  assert.deepEqual(listStates(), ["idle", "running", "running"]);
  plugins[1].callAction();
  plugins[1].runtimes[0].completeCall();
  plugins[0].callAction();
  await clock.advance(0);
  assert.deepEqual(listStates(), ["running", "running", "idle"]);
});

Deno.test("a call waits for a busy process to become idle", async () => {
  const { clock, plugins: [waiting, busy] } = await startPlugins(1, 2);
  busy.callAction();
  waiting.callAction();
  await clock.advance(5000);
  assert.deepEqual(waiting.countCalls(), [0]);
  busy.runtimes[0].completeCall();
  await clock.advance(25);
  assert.deepEqual(waiting.countCalls(), [0, 1]);
});

Deno.test("a call that gets no process times out at its deadline, and starts none later", async () => {
  const { clock, logEntries, plugins: [waiting, pinned] } = await startPlugins(1, 2);
  pinned.runtimes[0].setStatus({ holdsTimer: true });
  const outcome = waiting.callAction();
  await clock.advance(30_000);
  assert.equal((await outcome).failure.kind, "timeout");
  assert.match(logEntries[0].message, /sandbox\.max_processes/);
  pinned.runtimes[0].setStatus({ holdsTimer: false });
  await clock.advance(100);
  assert.equal(waiting.runtimes.length, 1);
});

Deno.test("a plugin fails to load if pinned processes fill max_processes", async () => {
  const { clock, host, plugins } = await startPlugins(1, 1);
  plugins[0].runtimes[0].setStatus({ holdsTimer: true });
  const rejection = assert.rejects(startMemoryPlugin({}, { host }), /Raise sandbox\.max_processes/);
  await clock.advance(25);
  await rejection;
});

Deno.test("one chain of wrap hooks at a time exceeds max_processes, so that none deadlocks", async () => {
  const { clock, listStates, plugins: [first, second, outer] } = await startPlugins(1, 3);
  const hooks = [first, second].map((inner, index) => {
    const enclosingHook = { pluginName: "plugin2", isSettled: false };
    outer.callHook({ next: () => inner.callHook({ enclosingHook, next: () => new Promise(() => {}) }) });
    outer.dispatcher.runNext(outer.runtimes[0].calls[index], "{}");
    return enclosingHook;
  });
  await clock.advance(0);
  first.dispatcher.runNext(first.runtimes[1].calls[0], "{}");
  await clock.advance(100);
  assert.deepEqual(listStates(), ["running", "idle", "running"]);

  first.runtimes[1].completeCall();
  await clock.advance(0);
  outer.runtimes[0].completeCall();
  hooks[0].isSettled = true;
  await clock.advance(100);
  assert.deepEqual(listStates(), ["idle", "running", "running"]);
});
