import type { Clock, Timer } from "../../../../lib/async/clock.ts";
import { ProtocolError } from "../../../../protocol/ipc/frames.ts";

const MAX_PING_INTERVAL_MS = 5000;
/** Lets a call that blocks the Worker reach its own deadline first, so that its caller gets a timeout. */
const MARGIN_MS = 250;

/** Pings one sandbox periodically, and calls `onUnresponsive` if a pong is overdue. */
export function monitorLiveness(
  clock: Clock,
  timeoutMs: number,
  sendPing: () => void,
  onUnresponsive: (seconds: number) => void,
) {
  /** Set while a ping is outstanding. */
  let pongTimer: Timer | undefined;

  function requirePong(): void {
    if (pongTimer) return;
    sendPing();
    pongTimer = clock.setTimeout(() => onUnresponsive(Math.round(timeoutMs / 1000)), timeoutMs + MARGIN_MS);
  }

  const pingTimer = clock.setInterval(requirePong, Math.min(MAX_PING_INTERVAL_MS, timeoutMs / 2));
  requirePong();
  return {
    requirePong,
    isPongPending: () => pongTimer !== undefined,
    recordPong(): void {
      if (!pongTimer) throw new ProtocolError("Received a pong for a ping that was not sent");
      pongTimer = void pongTimer.cancel();
    },
    stop(): void {
      pingTimer.cancel();
      pongTimer?.cancel();
    },
  };
}
