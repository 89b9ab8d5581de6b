import type { StorageConfig } from "../protocol/deployment.ts";
import type { StorageCorruptError } from "./database.ts";
import type { Driver } from "./driver.ts";
import { monitorDatabase, type MonitoredDatabase } from "./health.ts";
import { migrateDatabase } from "./migrate.ts";
import { openSqlite } from "./sqlite/driver.ts";

/**
 * Opens the database and applies pending migrations. When PostgreSQL has answered nothing for
 * `timeoutSeconds`, reads and writes fail with `StorageUnavailable`. Once the database has reported corruption,
 * `onCorruption` is called and every later write fails.
 */
export async function openDatabase(
  config: StorageConfig,
  timeoutSeconds = 5,
  onCorruption: (error: StorageCorruptError) => void = () => {},
): Promise<Driver & MonitoredDatabase & AsyncDisposable> {
  const db = config.kind === "sqlite"
    ? await openSqlite(config.dir)
    : (await import("./postgres/driver.ts")).openPostgres(config.url, timeoutSeconds);
  try {
    await migrateDatabase(db);
    return { ...db, ...monitorDatabase(db, onCorruption), [Symbol.asyncDispose]: db.close };
  } catch (error) {
    await db.close();
    throw error;
  }
}
