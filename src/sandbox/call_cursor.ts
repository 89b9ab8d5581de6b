/**
 * Lets the gateway take back calls that it sent to a blocked Worker, with no call running twice.
 *
 * The Worker and the watchdog share one integer, the cursor: the ID of the last call that was started or recalled.
 * The Worker starts a call only if it can move the cursor from the preceding call's ID to that call's. The watchdog
 * moves it past the waiting calls on the gateway's request. Both use compare-and-exchange, so exactly one succeeds.
 */
import { Channel } from "../protocol/ipc/channel.ts";
import { RECALL_FRAME, ToGateway } from "../protocol/ipc/messages.ts";
import type { Transport } from "../protocol/ipc/transport.ts";

export type CallCursor = Int32Array<SharedArrayBuffer>;

export function createCallCursor(): CallCursor {
  return new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
}

/** For the Worker: returns a function to call with each call's ID in order, which is false if it was recalled. */
export function createCallClaimer(cursor: CallCursor): (id: number) => boolean {
  let previousId = 0;
  return (id) => {
    const isClaimed = Atomics.compareExchange(cursor, 0, previousId, id) === previousId;
    previousId = id;
    return isClaimed;
  };
}

/** For the watchdog: answers the gateway's recall requests. */
export function serveRecalls(transport: Transport, secret: string, cursor: CallCursor): void {
  const channel: Channel = new Channel(transport, {
    onFrame: ({ id, head }) =>
      channel.sendFrame(RECALL_FRAME, Atomics.compareExchange(cursor, 0, id, Number(head))),
    onClose() {},
    shouldFlush: () => true,
  });
  channel.sendFrame(ToGateway.hello, 0, secret);
}
