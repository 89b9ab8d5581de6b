import type { StorageConfig } from "../protocol/deployment.ts";
import type { Log } from "../lib/log/log.ts";
import type { MonitoredDatabase } from "../storage/health.ts";
import { openDatabase } from "../storage/open_database.ts";

/** Opens the database for a server: corruption is logged, and no request has to start a SQLite thread. */
export async function openGatewayDatabase(
  storage: StorageConfig,
  log: Log,
): Promise<MonitoredDatabase & AsyncDisposable> {
  const db = await openDatabase(storage, undefined, ({ message }) =>
    log.error(
      "the database is corrupt, so writes are refused until a restart. Stop the server, then repair the " +
        "database or restore a backup into a new one",
      { error: message },
    ));
  // A Worker that starts while clients hold every file descriptor crashes the process. `/readyz` reports failures.
  await Promise.allSettled([db.read("SELECT version FROM schema_version", []), db.write([])]);
  return db;
}
