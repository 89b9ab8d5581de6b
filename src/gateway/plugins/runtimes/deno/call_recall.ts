import { KIB } from "../../../../lib/units.ts";
import type { Channel } from "../../../../protocol/ipc/channel.ts";
import { ProtocolError } from "../../../../protocol/ipc/frames.ts";
import { RECALL_FRAME } from "../../../../protocol/ipc/messages.ts";

/** A process's only call is recalled this late, since the process is more often descheduled than blocked. */
const SINGLE_CALL_RECALL_MS = 1000;
/** A recalled input is sent twice, so the recall waits 1 ms for each this many unread bytes. */
const RECALL_BYTES_PER_MS = 10 * KIB;

/** Whether to recall the `callCount` calls of a Worker that has been stalled for `stalledMs`. */
export function isRecallDue(stalledMs: number, unreadBytes: number, callCount: number): boolean {
  return stalledMs * RECALL_BYTES_PER_MS >= unreadBytes &&
    (callCount > 1 || stalledMs >= SINGLE_CALL_RECALL_MS);
}

/** The gateway's end of the channel to a sandbox's watchdog. `src/sandbox/call_cursor.ts` describes the protocol. */
export class CallRecall {
  readonly #channel: Channel;
  /** The cursor's last known value. */
  #cursor = 0;
  /** The value that the pending request sets the cursor to. */
  #requestedCursor: number | undefined;

  /** `onBlocked`: the Worker has not advanced past `lastStartedId`, and never starts the calls after it up to `lastRecalledId`. */
  constructor(channel: Channel, onBlocked: (lastStartedId: number, lastRecalledId: number) => void) {
    this.#channel = channel;
    channel.setHandlers({
      onFrame: ({ id: previousCursor }) => {
        const requestedCursor = this.#requestedCursor;
        if (requestedCursor === undefined) {
          throw new ProtocolError("Received a recall that was not requested");
        }
        this.#requestedCursor = undefined;
        const isExchanged = previousCursor === this.#cursor;
        this.#cursor = isExchanged ? requestedCursor : previousCursor;
        if (isExchanged) onBlocked(previousCursor, requestedCursor);
      },
      onClose() {},
    }, 0);
  }

  /** Recalls the calls up to `lastCallId` that have not started, unless one has started since the previous request. */
  requestRecall(lastCallId = this.#cursor): void {
    if (this.#requestedCursor !== undefined) return;
    this.#requestedCursor = lastCallId;
    this.#channel.sendFrame(RECALL_FRAME, this.#cursor, `${lastCallId}`);
  }

  close(): void {
    this.#channel.close();
  }
}
