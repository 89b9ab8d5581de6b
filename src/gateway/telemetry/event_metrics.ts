import type { NewEvent } from "../../protocol/events.ts";
import type { StepUsage } from "../../sdk/types/messages.ts";

/** Returns the sum, with the `model` of `usage`. It has a `cost` if either has one. */
export function addUsage(total: StepUsage | undefined, usage: StepUsage): StepUsage {
  if (!total) return usage;
  const sum = { ...usage };
  for (const key of ["input_tokens", "cached_tokens", "output_tokens", "cost"] as const) {
    if (total[key] !== undefined) sum[key] = total[key] + (usage[key] ?? 0);
  }
  return sum;
}

/** Totals of the events since the gateway started, across reloads. */
export class EventMetrics {
  /** By type, and then by outcome. */
  readonly counts = new Map<string, Map<string, number>>();
  readonly usageByModel = new Map<string, StepUsage>();

  countEvent({ type, outcome = "ok" }: NewEvent): void {
    const countsByOutcome = this.counts.getOrInsertComputed(type, () => new Map());
    countsByOutcome.set(outcome, (countsByOutcome.get(outcome) ?? 0) + 1);
  }

  addModelUsage(usage: StepUsage): void {
    this.usageByModel.set(usage.model, addUsage(this.usageByModel.get(usage.model), usage));
  }
}
