import type { Clock, Timer } from "../../../../lib/async/clock.ts";

const CHECK_INTERVAL_MS = 25;
/** Counted in checks, not in time, so that a pause of the gateway's own event loop is not taken for the Worker's. */
const STALLED_AFTER_CHECKS = 2;
/** A process counts as saturated for this many checks after it was. */
const SATURATED_CHECKS = 40;

interface MonitoredProcess {
  isPongPending(): boolean;
  countCalls(): number;
  sendPing(): void;
  /** The pong has been pending for `stalledMs`. */
  onStall(stalledMs: number): void;
  onSaturationChange(): void;
}

/** Pings a sandbox shortly after each burst of calls or replies. The pong's delay is that of the Worker's event loop. */
export class StallMonitor {
  readonly #clock: Clock;
  readonly #process: MonitoredProcess;
  #timer: Timer | undefined;
  #hasActivity = false;
  #missedChecks = 0;
  #remainingSaturatedChecks = 0;

  constructor(clock: Clock, process: MonitoredProcess) {
    this.#clock = clock;
    this.#process = process;
  }

  /** Calls have recently waited for each other in the Worker. */
  get isSaturated(): boolean {
    return this.#remainingSaturatedChecks > 0;
  }

  /** The Worker has answered a ping that was sent after its last call and reply. */
  get isConfirmed(): boolean {
    return !this.#hasActivity && !this.#process.isPongPending();
  }

  get stalledMs(): number {
    return this.#missedChecks * CHECK_INTERVAL_MS;
  }

  get isStalled(): boolean {
    return this.#missedChecks >= STALLED_AFTER_CHECKS;
  }

  recordActivity(): void {
    this.#hasActivity = true;
    this.#timer ??= this.#clock.setInterval(() => this.#checkProcess(), CHECK_INTERVAL_MS);
  }

  recordPong(): void {
    this.#missedChecks = 0;
  }

  stop(): void {
    this.#timer = void this.#timer?.cancel();
  }

  #checkProcess(): void {
    const process = this.#process;
    const wasSaturated = this.isSaturated;
    if (wasSaturated) this.#remainingSaturatedChecks--;
    if (process.isPongPending()) {
      this.#missedChecks++;
      if (this.isStalled && process.countCalls() > 1) this.#remainingSaturatedChecks = SATURATED_CHECKS;
      process.onStall(this.stalledMs);
    } else if (this.#hasActivity) {
      this.#hasActivity = false;
      process.sendPing();
    } else if (!this.isSaturated) this.stop();
    if (this.isSaturated !== wasSaturated) process.onSaturationChange();
  }
}
