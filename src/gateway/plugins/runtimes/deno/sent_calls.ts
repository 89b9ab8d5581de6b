import type { Timer } from "../../../../lib/async/clock.ts";
import { InFlightMap } from "../../../../lib/in_flight_map.ts";
import { ProtocolError } from "../../../../protocol/ipc/frames.ts";
import type { InFlightCall } from "../../in_flight_call.ts";

/** The calls that were sent to one sandbox and have no reply, by ID. */
export class SentCalls {
  readonly #calls = new InFlightMap<number, InFlightCall>();
  /** One for each call in `#calls` that has timed out. */
  readonly #stuckTimers = new Map<number, Timer>();
  #onDrained?: () => void;

  get size(): number {
    return this.#calls.size;
  }

  get hasTimedOutCall(): boolean {
    return this.#stuckTimers.size > 0;
  }

  listCalls(): IteratorObject<InFlightCall> {
    return this.#calls.values();
  }

  addCall(id: number, call: InFlightCall): void {
    this.#calls.set(id, call);
  }

  /** `id` comes from the sandbox, so an unknown one is a `ProtocolError`. */
  getCall(id: number): InFlightCall {
    const call = this.#calls.get(id);
    if (!call) throw new ProtocolError(`Call ${id} is not running in this process`);
    return call;
  }

  /** `stuckTimer` is cancelled when the call is removed. */
  markTimedOut(id: number, stuckTimer: Timer): void {
    this.#stuckTimers.set(id, stuckTimer);
    this.#checkDrained();
  }

  removeCall(id: number): void {
    this.#calls.delete(id);
    if (this.#stuckTimers.size > 0) {
      this.#stuckTimers.get(id)?.cancel();
      this.#stuckTimers.delete(id);
    }
    this.#checkDrained();
  }

  /** Passes each call to `failCall`, and removes them all. */
  failAllCalls(failCall: (call: InFlightCall) => void): void {
    for (const timer of this.#stuckTimers.values()) timer.cancel();
    for (const call of this.#calls.values()) failCall(call);
    this.#stuckTimers.clear();
    this.#calls.clear();
    this.#checkDrained();
  }

  /** Calls `onDrained` now and after each later change, if every call has been removed or has timed out. */
  watchDrain(onDrained: () => void): void {
    this.#onDrained = onDrained;
    this.#checkDrained();
  }

  #checkDrained(): void {
    if (this.#calls.size === this.#stuckTimers.size) this.#onDrained?.();
  }
}
