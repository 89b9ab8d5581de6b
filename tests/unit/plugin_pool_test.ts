import assert from "node:assert/strict";
import { startMemoryPlugin } from "../support/memory_runtime.ts";

Deno.test("calls that arrive during a restart go to one new process", async () => {
  const { callAction, clock, pool, runtimes } = await startMemoryPlugin();
  runtimes[0].crash();
  callAction();
  callAction();
  await clock.advance(0);
  assert.deepEqual(runtimes.map(({ calls }) => calls.length), [0, 2]);
  assert.equal(pool.lastExit.kind, "crashed");
});

Deno.test("the restart delay doubles from 100 ms to at most 15 s", async () => {
  const plugin = await startMemoryPlugin();
  plugin.loadError = "broken";
  plugin.runtimes[0].crash();
  await plugin.clock.advance(0);
  for (const delayMs of [100, 200, 400, 800, 1600, 3200, 6400, 12_800, 15_000, 15_000]) {
    const startCount = plugin.runtimes.length;
    await plugin.clock.advance(delayMs - 1);
    assert.equal(plugin.runtimes.length, startCount);
    await plugin.clock.advance(1);
    assert.equal(plugin.runtimes.length, startCount + 1);
  }
});

Deno.test("a failed restart fails the queued calls", async () => {
  const plugin = await startMemoryPlugin();
  plugin.loadError = "broken";
  plugin.runtimes[0].crash();
  const outcome = plugin.callAction();
  await plugin.clock.advance(0);
  assert.deepEqual(await outcome, { ok: false, failure: { kind: "failed" } });
  assert.equal(plugin.pool.restartError, "broken");
});

Deno.test("30 s of uptime resets the restart delay", async () => {
  const { clock, runtimes } = await startMemoryPlugin();
  runtimes[0].crash();
  await clock.advance(30_001);
  runtimes[1].crash();
  await clock.advance(0);
  assert.equal(runtimes.length, 3);
});

Deno.test("a stuck process is stopped and replaced", async () => {
  const { clock, runtimes } = await startMemoryPlugin();
  runtimes[0].emitEvent({ type: "stuck", reason: { kind: "stuck" } });
  await clock.advance(0);
  assert.deepEqual(runtimes.map(({ isStopped }) => isStopped), [true, false]);
});

Deno.test("stopping the pool cancels a scheduled restart", async () => {
  const { clock, pool, runtimes } = await startMemoryPlugin();
  runtimes[0].crash();
  await pool.stop();
  await clock.advance(60_000);
  assert.equal(runtimes.length, 1);
});
