import { KIB, MIB } from "../../lib/units.ts";
import type { InFlightCall } from "./in_flight_call.ts";

/** Smaller inputs are not counted: `limits.concurrency` bounds their total. */
const MAX_UNCOUNTED_LENGTH = 4 * KIB;
/** The part of `limits.memory_mb` that Deno itself uses. */
const RUNTIME_MB = 64;
/** Estimated bytes of memory for each byte of input: the frame, its text, its objects and the result. */
const ACTIVE_FACTOR = 16;
/** The same, while a wrap hook waits in `next` and retains only the objects. */
const WAITING_FACTOR = 4;

const getCountedLength = ({ input }: InFlightCall) => input.length > MAX_UNCOUNTED_LENGTH ? input.length : 0;

/** Bounds the memory that the inputs of one process's calls can occupy. */
export class InputBudget {
  readonly #maxBytes: number;
  #activeLength = 0;
  #waitingLength = 0;
  /** The first call that did not fit. Later ones wait behind it, so that smaller inputs do not starve it. */
  #firstRefused: InFlightCall | undefined;

  constructor(memoryMb: number) {
    this.#maxBytes = (memoryMb - RUNTIME_MB) * MIB;
  }

  admitsCall(call: InFlightCall, pluginName: string): boolean {
    const length = getCountedLength(call);
    if (length === 0) return true;
    const fits =
      (this.#activeLength + length) * ACTIVE_FACTOR + this.#waitingLength * WAITING_FACTOR <= this.#maxBytes;
    // A hook of the same plugin keeps its share until this call ends, so waiting for that share would deadlock.
    for (let hook = call.context.enclosingHook; hook; hook = hook.outer) {
      if (hook.pluginName === pluginName) return fits || this.#activeLength === 0;
    }
    const first = this.#firstRefused;
    if (first && first !== call && first.resolve && !first.sentTo) return false;
    const isAdmitted = fits || this.#activeLength + this.#waitingLength === 0;
    this.#firstRefused = isAdmitted ? undefined : call;
    return isAdmitted;
  }

  /** Adds or removes `call`'s input, as an active one or as one that waits in `next`. Returns false if it is not counted. */
  countCall(call: InFlightCall, change: 1 | -1, isWaiting: boolean): boolean {
    const length = getCountedLength(call);
    if (isWaiting) this.#waitingLength += change * length;
    else this.#activeLength += change * length;
    return length > 0;
  }
}
