import { MIB } from "../../lib/units.ts";
import { CPU_WINDOW_SECONDS, type Limits } from "../../protocol/limits.ts";
import type { ProcessCounters } from "./process_counters.ts";

const CPU_WINDOW_MS = CPU_WINDOW_SECONDS * 1000;

interface CpuInterval {
  endedAt: number;
  cpuMs: number;
  isBackground: boolean;
}

/** The measured usage of one process, compared with its limits. */
export class ProcessUsage {
  memoryBytes = 0;
  cpuMs = 0;
  /** For a process group, its members at the latest sample. */
  memberPids: number[] = [];
  readonly #limits: Limits;
  readonly #startedAt: number;
  /** Those within `CPU_WINDOW_MS` in which the process used CPU time, oldest first. */
  readonly #intervals: CpuInterval[] = [];
  #sampledAt: number;
  /** A process is busy while it loads. */
  #isBusy = true;
  #wasBusySinceSample = true;
  #isGrowing = false;

  constructor(limits: Limits, startedAt: number) {
    this.#limits = limits;
    this.#startedAt = this.#sampledAt = startedAt;
  }

  /** Whether its memory may reach the limit soon, or its CPU time has to be divided between calls and background. */
  get needsFastPolling(): boolean {
    return this.#isBusy || this.#isGrowing || this.cpuPercent > this.#limits.backgroundCpuPercent;
  }

  get exceedsMemoryLimit(): boolean {
    return this.memoryBytes > this.#limits.memoryMb * MIB;
  }

  /** Excludes the latest interval: the message that a call began in it may not have been read yet. */
  get exceedsBackgroundCpuLimit(): boolean {
    const backgroundMs = sumCpuMs(
      this.#intervals.filter(({ isBackground, endedAt }) => isBackground && endedAt < this.#sampledAt),
    );
    return backgroundMs > CPU_WINDOW_MS * this.#limits.backgroundCpuPercent / 100;
  }

  /** As a percentage of one core, over the window or the process's shorter lifetime. */
  get cpuPercent(): number {
    const elapsedMs = Math.min(CPU_WINDOW_MS, this.#sampledAt - this.#startedAt);
    return elapsedMs > 0 ? 100 * sumCpuMs(this.#intervals) / elapsedMs : 0;
  }

  setBusy(isBusy: boolean): void {
    this.#isBusy = isBusy;
    if (!isBusy) return;
    this.#wasBusySinceSample = true;
    const latest = this.#intervals.at(-1);
    if (latest?.endedAt === this.#sampledAt) latest.isBackground = false;
  }

  recordSample({ memoryBytes, cpuMs, memberPids }: ProcessCounters, now: number): void {
    if (cpuMs > this.cpuMs) {
      this.#intervals.push({
        endedAt: now,
        cpuMs: cpuMs - this.cpuMs,
        isBackground: !this.#wasBusySinceSample,
      });
    }
    while (this.#intervals[0] && this.#intervals[0].endedAt <= now - CPU_WINDOW_MS) this.#intervals.shift();
    this.#isGrowing = memoryBytes > this.memoryBytes + MIB;
    this.#wasBusySinceSample = this.#isBusy;
    this.#sampledAt = now;
    this.memoryBytes = memoryBytes;
    this.cpuMs = cpuMs;
    if (memberPids) this.memberPids = memberPids;
  }
}

function sumCpuMs(intervals: CpuInterval[]): number {
  return intervals.reduce((total, { cpuMs }) => total + cpuMs, 0);
}
