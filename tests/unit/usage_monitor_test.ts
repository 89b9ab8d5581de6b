import assert from "node:assert/strict";
import { ActivityReporter } from "../../src/gateway/plugins/activity_reporter.ts";
import { parseCpuTime, parseProcFiles, PROC_SOURCE } from "../../src/launcher/processes/process_counters.ts";
import { createUsageMonitor } from "../../src/launcher/processes/usage_monitor.ts";
import { MIB } from "../../src/lib/units.ts";
import { DEFAULT_LIMITS } from "../../src/protocol/limits.ts";
import { createFakeClock } from "../support/fake_clock.ts";
import { SKIP_WITHOUT_PROCFS } from "../support/processes.ts";

/** Monitors one simulated process, whose counters are `getCounters(nowMs)`. */
function monitorSimulatedProcess(getCounters) {
  const clock = createFakeClock();
  const events = [];
  const sampleTimes = [];
  const source = {
    minIntervalMs: 25,
    readCounters: ([pid]) =>
      Promise.try(() => {
        sampleTimes.push(clock.now());
        return new Map([[pid, { memoryBytes: 50 * MIB, cpuMs: 0, ...getCounters(clock.now()) }]]);
      }),
  };
  const process = createUsageMonitor(source, clock).monitorProcess({
    pid: 1,
    limits: DEFAULT_LIMITS,
    onLimitExceeded: (limit) => events.push(limit),
    onError: (error) => events.push(error.message),
  });
  return { clock, events, sampleTimes, process };
}

Deno.test("a busy process that exceeds memory_mb is reported within one fast interval", async () => {
  const { clock, events } = monitorSimulatedProcess((now) => ({
    memoryBytes: (now > 1000 ? 257 : 256) * MIB,
  }));
  await clock.advance(1000);
  assert.deepEqual(events, []);
  await clock.advance(25);
  assert.deepEqual(events, ["memory"]);
});

Deno.test("an idle process is sampled slowly, and quickly again once a call begins", async () => {
  const { clock, sampleTimes, process } = monitorSimulatedProcess(() => ({}));
  process.setBusy(false);
  await clock.advance(1000);
  process.setBusy(true);
  await clock.advance(50);
  assert.deepEqual(sampleTimes, [0, 25, 400, 800, 1025, 1050]);
});

Deno.test("nothing is sampled once the last process has ended", async () => {
  const { clock, sampleTimes, process } = monitorSimulatedProcess(() => ({}));
  process[Symbol.dispose]();
  await clock.advance(5000);
  assert.deepEqual(sampleTimes, []);
});

Deno.test("CPU use above background_cpu_percent with no call in flight is reported", async () => {
  const { clock, events, process } = monitorSimulatedProcess((now) => ({ cpuMs: now * 0.12 }));
  process.setBusy(false);
  await clock.advance(10_000);
  assert.equal(events[0], "background_cpu");
});

Deno.test("CPU use below background_cpu_percent does not accumulate", async () => {
  const { clock, events, process } = monitorSimulatedProcess((now) => ({ cpuMs: now * 0.09 }));
  process.setBusy(false);
  await clock.advance(60_000);
  assert.deepEqual([events, Math.round(process.usage.cpuPercent)], [[], 9]);
});

Deno.test("CPU use during a call is not background use", async () => {
  const { clock, events, process } = monitorSimulatedProcess((now) => ({ cpuMs: Math.min(now, 5000) }));
  await clock.advance(5000);
  process.setBusy(false);
  await clock.advance(10_000);
  assert.deepEqual(events, []);
});

Deno.test("a failure to read the counters is reported", async () => {
  const { clock, events } = monitorSimulatedProcess(() => assert.fail("EMFILE"));
  await clock.advance(25);
  assert.deepEqual(events, ["EMFILE"]);
});

Deno.test("a process name cannot shift the fields of /proc/PID/stat", () => {
  const stat = "7 (a) R 1 1 (b) S 1 7 7 0 -1 0 0 0 0 0 30 12 0 0 20 0 6";
  assert.deepEqual(parseProcFiles(stat, "Name:\ta\nVmRSS:\t    2048 kB\n"), {
    memoryBytes: 2 * MIB,
    cpuMs: 420,
  });
});

Deno.test("the CPU time of ps is parsed in the formats of macOS and Linux", () => {
  assert.deepEqual(["0:01.25", "75:00.00", "1-00:00:02"].map(parseCpuTime), [1250, 4_500_000, 86_402_000]);
});

Deno.test("a process that has exited has no counters", { ignore: SKIP_WITHOUT_PROCFS }, async () => {
  const child = new Deno.Command(Deno.execPath(), { args: ["--version"], stdout: "null" }).spawn();
  await child.status;
  assert.deepEqual([...(await PROC_SOURCE.readCounters([child.pid, Deno.pid])).keys()], [Deno.pid]);
});

Deno.test("a series of calls is reported as one busy period, which lasts until the last call ends", async () => {
  const clock = createFakeClock();
  const reports = [];
  let hasWork = false;
  const reporter = new ActivityReporter(clock, () => hasWork, (isBusy) => reports.push(isBusy));
  for (let callCount = 0; callCount < 10; callCount++) {
    reporter.markBusy();
    await clock.advance(20);
  }
  hasWork = true;
  reporter.markBusy();
  await clock.advance(5000);
  assert.deepEqual(reports, [true]);
  hasWork = false;
  await clock.advance(500);
  assert.deepEqual(reports, [true, false]);
});

/** Simulates 10 s of calls that each last `callMs`, with `gapMs` between them, and returns the exceeded limits. */
async function simulateCalls({ callMs, gapMs }, getCpuMs) {
  const { clock, events, process } = monitorSimulatedProcess((now) => ({ cpuMs: getCpuMs(now) }));
  let hasWork = false;
  const reporter = new ActivityReporter(clock, () => hasWork, process.setBusy);
  while (clock.now() < 10_000) {
    hasWork = true;
    reporter.markBusy();
    await clock.advance(callMs);
    hasWork = false;
    await clock.advance(gapMs);
  }
  return events;
}

Deno.test("CPU use between frequent calls is background use", async () => {
  const events = await simulateCalls({ callMs: 2, gapMs: 248 }, (now) => now * 0.9);
  assert.equal(events[0], "background_cpu");
});

Deno.test("CPU use during frequent calls is not background use", async () => {
  const getCpuMs = (now) => Math.floor(now / 260) * 110 + Math.min(now % 260, 110);
  assert.deepEqual(await simulateCalls({ callMs: 110, gapMs: 150 }, getCpuMs), []);
});
