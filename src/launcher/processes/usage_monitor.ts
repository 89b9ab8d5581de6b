import type { Clock, Timer } from "../../lib/async/clock.ts";
import type { Limits } from "../../protocol/limits.ts";
import type { CounterSource } from "./process_counters.ts";
import { ProcessUsage } from "./process_usage.ts";
import { MAX_SERVER_PROCESSES } from "../../protocol/mcp_server.ts";

/** For a process with no call in flight, stable memory and low CPU use. */
const IDLE_POLL_MS = 400;

export interface MonitorOptions {
  pid: number;
  limits: Limits;
  /** Called after each sample that exceeds a limit. */
  onLimitExceeded(limit: "memory" | "processes" | "background_cpu"): void;
  /** Called if the counters cannot be read, so that the limits cannot be enforced. */
  onError(error: unknown): void;
}

export interface MonitoredProcess extends Disposable {
  readonly usage: ProcessUsage;
  setBusy(isBusy: boolean): void;
}

/** Samples processes from the outside, with one timer for all of them and none while there is no process. */
export function createUsageMonitor(source: CounterSource, clock: Clock) {
  const processes = new Map<ProcessUsage, MonitorOptions>();
  let timer: Timer | undefined;
  let timerDueAt = Infinity;
  let nextFullPollAt = 0;
  let isPolling = false;

  function schedulePoll(): void {
    if (isPolling) return;
    const now = clock.now();
    const dueAt = processes.size === 0
      ? Infinity
      : processes.keys().some((usage) => usage.needsFastPolling)
      ? Math.min(timerDueAt, now + source.minIntervalMs)
      : Math.min(timerDueAt, nextFullPollAt);
    if (dueAt === timerDueAt) return;
    timer?.cancel();
    timerDueAt = dueAt;
    if (dueAt < Infinity) timer = clock.setTimeout(pollProcesses, Math.max(0, Math.ceil(dueAt - now)));
  }

  async function sampleProcesses(entries: [ProcessUsage, MonitorOptions][]): Promise<void> {
    const counters = await source.readCounters(entries.map(([, { pid }]) => pid));
    for (const [usage, { pid, onLimitExceeded }] of entries) {
      const sample = counters.get(pid);
      if (!sample || !processes.has(usage)) continue;
      usage.recordSample(sample, clock.now());
      if ((sample.memberPids?.length ?? 1) > MAX_SERVER_PROCESSES) onLimitExceeded("processes");
      else if (usage.exceedsMemoryLimit) onLimitExceeded("memory");
      else if (usage.exceedsBackgroundCpuLimit) onLimitExceeded("background_cpu");
    }
  }

  async function pollProcesses(): Promise<void> {
    isPolling = true;
    timerDueAt = Infinity;
    const isFullPoll = clock.now() >= nextFullPollAt;
    if (isFullPoll) nextFullPollAt = clock.now() + IDLE_POLL_MS;
    const entries = [...processes].filter(([usage]) => isFullPoll || usage.needsFastPolling);
    if (entries.length > 0) {
      await sampleProcesses(entries).catch((error) => entries.forEach(([, { onError }]) => onError(error)));
    }
    isPolling = false;
    schedulePoll();
  }

  return {
    monitorProcess(options: MonitorOptions): MonitoredProcess {
      const usage = new ProcessUsage(options.limits, clock.now());
      processes.set(usage, options);
      schedulePoll();
      return {
        usage,
        setBusy(isBusy) {
          usage.setBusy(isBusy);
          schedulePoll();
        },
        [Symbol.dispose]() {
          processes.delete(usage);
          schedulePoll();
        },
      };
    },
  };
}
