import type { Clock } from "../../../lib/async/clock.ts";
import type { ToolDispatcher } from "../../tools/types.ts";
import type { ApiEnv, RouteServices } from "../env.ts";

export interface McpServices extends RouteServices {
  toolDispatcher: ToolDispatcher;
  clock: Clock;
  /** Aborts when the gateway stops. Streams and approvals then end, because they could delay it indefinitely. */
  shutdownSignal: AbortSignal;
}

/** One HTTP request to `/mcp`. */
export interface Exchange {
  request: Request;
  env: ApiEnv["Bindings"];
  /** The parsed body of a POST. */
  body: unknown;
  agent: string;
}
