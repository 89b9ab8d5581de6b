import { getErrorMessage } from "../lib/errors.ts";
import type { Log } from "../lib/log/log.ts";
import { STORAGE_UNAVAILABLE } from "../protocol/failure_text.ts";
import { StorageUnavailableError } from "../storage/database.ts";
import { MiddlewareError } from "./middleware/types.ts";

/**
 * Returns the message that a user may see for `error`, and logs the details that it omits. An unexpected error is
 * logged as `logMessage`.
 */
export function reportError(
  error: unknown,
  log: Log,
  logMessage: string,
  requestId: string,
): { kind: "middleware" | "storage" | "internal"; message: string } {
  if (error instanceof MiddlewareError) return { kind: "middleware", message: error.message };
  const fields = { request_id: requestId, error: getErrorMessage(error) };
  if (error instanceof StorageUnavailableError) {
    log.warn("database unavailable", fields);
    return { kind: "storage", message: STORAGE_UNAVAILABLE };
  }
  log.error(logMessage, { ...fields, stack: (error as Error | undefined)?.stack });
  return { kind: "internal", message: "Internal error." };
}

/** Logs each unhandled rejection until disposal. By default one would end the process, and every user's requests. */
export function logUnhandledRejections(log: Log): Disposable {
  const logRejection = (event: PromiseRejectionEvent) => {
    event.preventDefault();
    log.error("unhandled rejection", { error: getErrorMessage(event.reason), stack: event.reason?.stack });
  };
  addEventListener("unhandledrejection", logRejection);
  return { [Symbol.dispose]: () => removeEventListener("unhandledrejection", logRejection) };
}
