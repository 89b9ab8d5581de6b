import type { Sql } from "postgres";
import { createClient, createUnavailableError, rethrowDriverError } from "./client.ts";

export const MAX_CONNECTIONS = 5;
/** A query's timeout as a multiple of `timeoutSeconds`. It frees a dead connection while others still respond. */
const QUERY_TIMEOUT_FACTOR = 6;

/**
 * If calls are pending and none completes for `timeoutSeconds`, all of them fail and the pool reconnects.
 * A timeout for each call would also fail a long queue that is making progress.
 */
export function createPool(url: string, timeoutSeconds: number) {
  const openClient = () =>
    createClient(url, { max: MAX_CONNECTIONS, query_timeout: QUERY_TIMEOUT_FACTOR * timeoutSeconds });
  const pendingRejections = new Set<(error: Error) => void>();
  let sql = openClient();
  let timer: ReturnType<typeof setTimeout> | undefined;
  let isClosed = false;

  function failPendingCalls(): void {
    for (const reject of pendingRejections) {
      reject(createUnavailableError(`no response within ${timeoutSeconds} s`));
    }
    pendingRejections.clear();
    sql.end({ timeout: 0 });
    if (!isClosed) sql = openClient();
  }

  function restartTimer(): void {
    clearTimeout(timer);
    if (pendingRejections.size > 0) timer = setTimeout(failPendingCalls, timeoutSeconds * 1000);
  }

  return {
    withConnection: <Result>(operation: (sql: Sql) => Promise<Result>) =>
      new Promise<Result>((resolve, reject) => {
        if (pendingRejections.add(reject).size === 1) restartTimer();
        operation(sql).catch(rethrowDriverError).then(resolve, reject).then(() =>
          pendingRejections.delete(reject) && restartTimer()
        );
      }),
    close() {
      isClosed = true;
      return sql.end({ timeout: timeoutSeconds });
    },
  };
}
