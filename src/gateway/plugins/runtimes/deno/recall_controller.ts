import { isIdInRange } from "../../../../lib/async/pending_requests.ts";
import { KIB } from "../../../../lib/units.ts";
import type { Channel } from "../../../../protocol/ipc/channel.ts";
import type { RuntimeOptions } from "../../plugin_runtime.ts";
import { CallRecall, isRecallDue } from "./call_recall.ts";
import type { SentCalls } from "./sent_calls.ts";
import type { StallMonitor } from "./stall_monitor.ts";

/** A Worker that transfers this much between two checks is receiving or sending a large frame, and is not blocked. */
const MIN_PROGRESS_BYTES = 16 * KIB;

/** Recalls the calls that a stalled Worker has not started, so that another process can run them. */
export class RecallController {
  /** The watchdog has reported that the Worker starts no calls, and the Worker has sent no pong or reply since. */
  isBlocked = false;
  /** Recalled calls are still being written. Their bytes are in no input budget, so no call is added to them. */
  hasRecalledFrames = false;
  /** Set before the first call is sent. */
  workerChannel!: Channel;
  readonly #calls: SentCalls;
  readonly #stallMonitor: StallMonitor;
  readonly #onEvent: RuntimeOptions["onEvent"];
  #recall?: CallRecall;
  /** `transferredBytes` of the channel at the previous stall check or ping. */
  #checkedBytes = 0;

  constructor(calls: SentCalls, stallMonitor: StallMonitor, onEvent: RuntimeOptions["onEvent"]) {
    this.#calls = calls;
    this.#stallMonitor = stallMonitor;
    this.#onEvent = onEvent;
  }

  attachWatchdog(channel: Channel): void {
    this.#recall = new CallRecall(channel, (...range) => this.#handleBlockedWorker(...range));
  }

  closeWatchdog(): void {
    this.#recall?.close();
  }

  recordPing(): void {
    this.#checkedBytes = this.workerChannel.transferredBytes;
  }

  /** Call at each stall check while a pong is pending. */
  requestRecall(stalledMs: number, lastCallId: number): void {
    const { transferredBytes, buffered } = this.workerChannel;
    const progressBytes = transferredBytes - this.#checkedBytes;
    this.#checkedBytes = transferredBytes;
    // Otherwise a large input would be recalled before it has arrived, and sent again indefinitely.
    if (progressBytes >= MIN_PROGRESS_BYTES) return;
    const canRecall = this.#stallMonitor.isStalled && isRecallDue(stalledMs, buffered, this.#calls.size);
    this.#recall?.requestRecall(canRecall ? lastCallId : undefined);
  }

  handleDrain(): void {
    if (!this.hasRecalledFrames) return;
    this.hasRecalledFrames = false;
    this.#onEvent({ type: "statusChanged" });
  }

  /** The pong follows the reply, and the caller's next call must not start a process in between. */
  handleReply(): void {
    if (!this.isBlocked) return;
    this.isBlocked = false;
    this.#onEvent({ type: "statusChanged" });
  }

  #handleBlockedWorker(lastStartedId: number, lastRecalledId: number): void {
    this.isBlocked = this.#stallMonitor.isStalled;
    const calls = this.#calls.listCalls().filter(({ id }) => isIdInRange(id, lastStartedId, lastRecalledId))
      .toArray();
    if (calls.length === 0) return;
    this.hasRecalledFrames = this.workerChannel.buffered > 0;
    for (const { id } of calls) this.#calls.removeCall(id);
    this.#onEvent({ type: "recalled", calls });
  }
}
