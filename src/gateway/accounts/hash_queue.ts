import { createQueue, type Queue } from "../../lib/async/queue.ts";
import { AccountError } from "../../protocol/http/account_errors.ts";

/** Password hashing uses at most half of the cores, and at most four. */
const MAX_RUNNING = Math.min(4, Math.ceil(navigator.hardwareConcurrency / 2));
const MAX_WAITING = 64 * MAX_RUNNING;

/** Limits concurrent password hashes, and rejects with a 503 once `MAX_WAITING` are queued. */
export function createHashQueue(): Queue {
  return createQueue(
    MAX_RUNNING,
    MAX_WAITING,
    () => new AccountError("too_many_sign_ins"),
  );
}
