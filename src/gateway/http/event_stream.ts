/** A run's events as a server-sent event response. */
import type { RunSubscriber } from "../runs/event_publisher.ts";
import type { ResponseBuffer } from "./response_buffer.ts";

/** A tick is one second. Common proxies close a response that is idle for 60 s. */
const HEARTBEAT_TICKS = 10;

const HEADERS = {
  "content-type": "text/event-stream",
  "cache-control": "private, no-store, no-transform",
  "x-content-type-options": "nosniff",
  "x-accel-buffering": "no",
};

interface EventStream extends RunSubscriber {
  /** Events are buffered until this call. The stream is dropped when `isAllowed` resolves to false. */
  createResponse(isAllowed: () => Promise<boolean>): Response;
}

export function createEventStream(
  { write, close, abortBody, isOpen, createBody }: ResponseBuffer,
): EventStream {
  return {
    isOpen,
    close,
    sendEvent: (event) => write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`),
    createResponse(isAllowed) {
      let tickCount = 0;
      async function onTick(): Promise<void> {
        if (++tickCount % HEARTBEAT_TICKS === 0) write(": heartbeat\n\n");
        // A database outage does not count as a revocation.
        if (!await isAllowed().catch(() => true)) abortBody();
      }
      return new Response(createBody(onTick), { headers: HEADERS });
    },
  };
}
