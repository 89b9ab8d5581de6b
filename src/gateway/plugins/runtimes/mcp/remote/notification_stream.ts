/** In the 2025 revisions, a server announces changes of its lists on a GET stream, which the library retries only twice. */
import { type Clock, waitForDelay } from "../../../../../lib/async/clock.ts";
import { TransportError } from "../session.ts";
import type { RemoteFetch } from "./egress_fetch.ts";

const FIRST_RETRY_MS = 1000;
const MAX_RETRY_MS = 60_000;

const isTransientStatus = (status: number) =>
  status === 408 || status === 429 || status >= 500 && status !== 501;
const isTransientError = (error: unknown) =>
  !(error instanceof TransportError) || error.failure.kind === "connection_unavailable";

/**
 * Wraps `fetch` so that it repeats the request for that stream during an outage. `onRecovery` is then called, because
 * a list may have changed in between. A GET that resumes a call's stream is not repeated, so that the call fails early.
 */
export function retryNotificationStream(
  fetch: RemoteFetch,
  clock: Clock,
  onRecovery: () => void,
): RemoteFetch {
  /** Aborts at the end of the session. Each call has a signal of its own. */
  let streamSignal: AbortSignal | undefined;

  async function openStream(url: string | URL, init: RequestInit, signal: AbortSignal): Promise<Response> {
    for (let retryCount = 0;; retryCount++) {
      const response = await fetch(url, init).catch((error) => {
        if (signal.aborted || !isTransientError(error)) throw error;
      });
      if (response && !isTransientStatus(response.status)) {
        if (response.ok && retryCount > 0) onRecovery();
        return response;
      }
      await response?.body?.cancel();
      await waitForDelay(clock, Math.min(FIRST_RETRY_MS * 2 ** retryCount, MAX_RETRY_MS));
      signal.throwIfAborted();
    }
  }

  return (url, init) => {
    if (init?.method !== "GET" || !init.signal) return fetch(url, init);
    if (!new Headers(init.headers).has("last-event-id")) streamSignal ??= init.signal;
    return init.signal === streamSignal ? openStream(url, init, streamSignal) : fetch(url, init);
  };
}
