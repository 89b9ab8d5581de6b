import type { Clock, Timer } from "../../../lib/async/clock.ts";
import { InFlightSet } from "../../../lib/in_flight_map.ts";
import { createCallResultResponse, JSON_HEADERS } from "../responses.ts";

/** One timer serves all requests. A response starts early at its second sweep, so after 50 to 100 ms. */
const SWEEP_INTERVAL_MS = 50;

const encoder = new TextEncoder();

/**
 * `enqueue` cancels the stream synchronously if the write to the socket fails, and `close` then throws. Both run in
 * `pull`, whose errors the stream handles.
 */
function createDelayedBody(value: Promise<unknown>, onDisconnect: () => void): ReadableStream<Uint8Array> {
  return new ReadableStream({
    start: (controller) => controller.enqueue(encoder.encode(" ")),
    async pull(controller) {
      controller.enqueue(encoder.encode(JSON.stringify(await value)));
      controller.close();
    },
    cancel: onDisconnect,
  });
}

/**
 * Returns a function that responds with `value` as JSON, and calls `onDisconnect` if the client disconnects first. Deno
 * does not detect a disconnect before the response starts, unless the body arrived in one read with the headers. So
 * a slow response starts early, with a space.
 */
export function createDisconnectDetector(clock: Clock) {
  /** The functions that start each pending response, for requests after and before the latest sweep. */
  let recentStarters = new InFlightSet<() => void>();
  let dueStarters = new InFlightSet<() => void>();
  let sweepTimer: Timer | undefined;

  function startDueResponses(): void {
    for (const startResponse of dueStarters) startResponse();
    dueStarters = recentStarters;
    recentStarters = new InFlightSet();
    if (dueStarters.size === 0) sweepTimer = void sweepTimer?.cancel();
  }

  return (value: Promise<unknown>, onDisconnect: () => void) =>
    new Promise<Response>((respond, reject) => {
      const startResponse = () =>
        respond(new Response(createDelayedBody(value, onDisconnect), { headers: JSON_HEADERS }));
      const removeStarter = () => recentStarters.delete(startResponse) || dueStarters.delete(startResponse);
      recentStarters.add(startResponse);
      sweepTimer ??= clock.setInterval(startDueResponses, SWEEP_INTERVAL_MS);
      value.then((result) => {
        if (removeStarter()) respond(createCallResultResponse(JSON.stringify(result)));
      }).catch((error) => {
        removeStarter();
        reject(error);
      });
    });
}
