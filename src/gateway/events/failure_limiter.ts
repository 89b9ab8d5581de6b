import type { Clock, Timer } from "../../lib/async/clock.ts";
import type { NewEvent } from "../../protocol/events.ts";

export const MAX_FAILURES_PER_WINDOW = 300;
const WINDOW_MS = 3_600_000;
const SUMMARY_DELAY_MS = 60_000;

type Subject = Pick<NewEvent, "type" | "userId" | "plugin" | "target">;

interface Bucket {
  subject: Subject;
  admittedCount: number;
  /** Since the last summary. */
  suppressedCount: number;
}

/**
 * A call that fails or is cancelled may have had effects, so failures of other calls must not suppress its event. Its
 * `target` is part of the subject only if a plugin registered it, which bounds the number of subjects.
 */
function getSubject({ type, userId, plugin, target }: NewEvent): Subject {
  const isPluginCall = (type === "tool.call" || type === "action.call") && plugin !== undefined;
  return isPluginCall ? { type, userId, plugin, target } : { type, userId };
}

/**
 * Limits the stored events whose outcome is not `ok`, so that a flood of refused requests cannot fill the disk. Each
 * subject has its own limit, so one client's flood hides no other user's events. The excess becomes one
 * event a minute, with the outcome `suppressed` and the count as its `detail`.
 */
export class FailureLimiter {
  readonly #clock: Clock;
  readonly #onSummary: (summary: NewEvent) => void;
  readonly #buckets = new Map<string, Bucket>();
  #windowEnd = -Infinity;
  #summaryTimer: Timer | undefined;

  constructor(clock: Clock, onSummary: (summary: NewEvent) => void) {
    this.#clock = clock;
    this.#onSummary = onSummary;
  }

  /** Returns whether `event` may be stored. */
  admitEvent(event: NewEvent): boolean {
    if ((event.outcome ?? "ok") === "ok") return true;
    if (this.#clock.now() >= this.#windowEnd) {
      this.reportSummaries();
      this.#buckets.clear();
      this.#windowEnd = this.#clock.now() + WINDOW_MS;
    }
    const subject = getSubject(event);
    const bucket = this.#buckets.getOrInsertComputed(
      JSON.stringify(subject),
      () => ({ subject, admittedCount: 0, suppressedCount: 0 }),
    );
    if (bucket.admittedCount < MAX_FAILURES_PER_WINDOW) {
      bucket.admittedCount++;
      return true;
    }
    bucket.suppressedCount++;
    this.#summaryTimer ??= this.#clock.setTimeout(() => this.reportSummaries(), SUMMARY_DELAY_MS);
    return false;
  }

  reportSummaries(): void {
    this.#summaryTimer = void this.#summaryTimer?.cancel();
    for (const bucket of this.#buckets.values()) {
      const { subject, suppressedCount } = bucket;
      if (suppressedCount === 0) continue;
      bucket.suppressedCount = 0;
      this.#onSummary({ ...subject, outcome: "suppressed", detail: String(suppressedCount) });
    }
  }
}
