/** In revision 2026-07-28, a server announces changes of its lists only during a `subscriptions/listen` request. */
import type { Clock, Timer } from "../../../../lib/async/clock.ts";
import { type McpSession, RpcError, TransportError } from "./session.ts";

const RENEWAL_DELAY_MS = 15_000;
const NOTIFICATIONS = { toolsListChanged: true, resourcesListChanged: true, promptsListChanged: true };

/**
 * Repeats the request when it ends, as at a proxy's idle timeout, unless the server refuses it. `onRenewal` is then
 * called, because a list may have changed in between.
 */
export function subscribeToChanges(session: McpSession, clock: Clock, onRenewal: () => void): Timer {
  let renewalTimer: Timer | undefined;

  function sendListenRequest(): void {
    session.sendRequest(
      "subscriptions/listen",
      `"notifications":${JSON.stringify(NOTIFICATIONS)}`,
      (response) => {
        if (response instanceof RpcError && !(response instanceof TransportError)) return;
        renewalTimer = clock.setTimeout(() => {
          sendListenRequest();
          onRenewal();
        }, RENEWAL_DELAY_MS);
      },
    );
  }

  sendListenRequest();
  return { cancel: () => renewalTimer?.cancel() };
}
