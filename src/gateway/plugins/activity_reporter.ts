import type { Clock, Timer } from "../../lib/async/clock.ts";

/** A process is idle after one whole interval with no call. `background_cpu_percent` does not apply until then. */
const IDLE_CHECK_MS = 25;

/** Reports when one process becomes busy or idle, with at most two reports in each interval. */
export class ActivityReporter {
  readonly #clock: Clock;
  readonly #hasWork: () => boolean;
  readonly #reportBusy: (isBusy: boolean) => void;
  /** Set while the process is reported as busy. */
  #timer?: Timer;
  #wasActive = false;

  constructor(clock: Clock, hasWork: () => boolean, reportBusy: (isBusy: boolean) => void) {
    this.#clock = clock;
    this.#hasWork = hasWork;
    this.#reportBusy = reportBusy;
  }

  /** Call when work begins. The process stays busy while `hasWork` returns true. */
  markBusy(): void {
    this.#wasActive = true;
    if (this.#timer) return;
    this.#reportBusy(true);
    this.#timer = this.#clock.setInterval(() => this.#checkIdle(), IDLE_CHECK_MS);
  }

  stop(): void {
    this.#timer?.cancel();
  }

  #checkIdle(): void {
    const wasActive = this.#wasActive;
    this.#wasActive = this.#hasWork();
    if (wasActive || this.#wasActive) return;
    this.stop();
    this.#timer = undefined;
    this.#reportBusy(false);
  }
}
