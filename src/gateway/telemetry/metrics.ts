import type { CallFailure, CallTarget } from "../../protocol/call.ts";

/** Upper bounds of the latency histogram, in seconds. */
export const LATENCY_BUCKETS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30];

interface CallStats {
  outcomes: Partial<Record<CallFailure["kind"] | "ok", number>>;
  /** Calls that fell in each bucket and no lower one. The last counts those beyond all. */
  buckets: number[];
  seconds: number;
}

/** What one plugin has done since the gateway started, across restarts and reloads. */
export class PluginMetrics {
  readonly calls: Partial<Record<CallTarget["kind"], CallStats>> = {};
  /** Processes that were replaced after a failure, by `ShutdownReason.kind`. */
  readonly failureCounts = new Map<string, number>();

  get restartCount(): number {
    return this.failureCounts.values().reduce((total, count) => total + count, 0);
  }

  recordFailure(kind: string): void {
    this.failureCounts.set(kind, (this.failureCounts.get(kind) ?? 0) + 1);
  }

  recordCall(kind: CallTarget["kind"], outcome: CallFailure["kind"] | "ok", seconds: number): void {
    const stats: CallStats = this.calls[kind] ??= {
      outcomes: {},
      buckets: Array(LATENCY_BUCKETS.length + 1).fill(0),
      seconds: 0,
    };
    let bucket = 0;
    while (bucket < LATENCY_BUCKETS.length && seconds > LATENCY_BUCKETS[bucket]!) bucket++;
    stats.outcomes[outcome] = (stats.outcomes[outcome] ?? 0) + 1;
    stats.buckets[bucket]!++;
    stats.seconds += seconds;
  }
}
