import type { Queue } from "../../lib/async/queue.ts";
import type { RouteServices } from "../http/env.ts";

/** The dependencies of the routes under `/api/auth`. */
export interface AuthServices extends RouteServices {
  hashQueue: Queue;
  /** Signs the cookies that contain state. All replicas share it. */
  cookieKey: Uint8Array<ArrayBuffer>;
}
