import type { ServerContext } from "@modelcontextprotocol/server";
import type { Clock } from "../../../lib/async/clock.ts";
import type { CallContext } from "../../plugins/catalog.ts";
import { acceptsEventStream } from "./headers.ts";

/** After a burst, a call relays one notification in each interval. This bounds what a slow reader leaves buffered. */
const BURST_COUNT = 20;
const MIN_INTERVAL_MS = 100;

/** Relays a server's progress to the client, if the client asked for it and can receive it. */
export function createProgressRelay(
  clock: Clock,
  request: Request,
  mcpReq: ServerContext["mcpReq"],
): CallContext["onProgress"] {
  const progressToken = mcpReq._meta?.progressToken;
  if (progressToken === undefined || !acceptsEventStream(request.headers)) return;
  const startedAt = clock.now();
  let sentCount = 0;
  return (progress) => {
    if (sentCount >= BURST_COUNT + (clock.now() - startedAt) / MIN_INTERVAL_MS) return;
    sentCount++;
    // The client may have disconnected.
    mcpReq.notify({ method: "notifications/progress", params: { ...progress, progressToken } }).catch(
      () => {},
    );
  };
}
