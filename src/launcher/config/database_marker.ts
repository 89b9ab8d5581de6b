/**
 * Distinguishes a lost SQLite database from a first start. SQLite treats a missing or empty file as a new database,
 * so an empty marker file in the home records that one was created. It is outside the database's directory, which
 * may be a volume that failed to mount.
 */
import { join } from "node:path";
import type { StorageConfig } from "../../protocol/deployment.ts";
import { SQLITE_FILE_NAME } from "../../storage/database.ts";
import { statPath } from "../../lib/fs/paths.ts";
import type { HostPaths } from "./paths.ts";
import { getServersDirectory } from "../reload/reload_requests.ts";

const getMarkerPath = ({ databaseMarkers }: HostPaths) => join(databaseMarkers, "database-created");
/** Exists from the start of a `restore` of a lost database until one succeeds: a failed one leaves empty tables. */
const getRestoreMarkerPath = ({ databaseMarkers }: HostPaths) =>
  join(databaseMarkers, "database-restore-pending");

/** Describes how the database at `path` was lost, or returns `undefined` if it is present or never existed. */
function describeLoss(hostPaths: HostPaths, path: string): string | undefined {
  // Read before the file's size, since a concurrent first start creates them in the opposite order.
  const wasCreated = statPath(getMarkerPath(hostPaths)) || statPath(`${path}-wal`)?.size;
  // Version 0.1.0 wrote no marker. A home that served only from PostgreSQL has no file, and so no empty one.
  const hasServed = statPath(getServersDirectory(hostPaths));
  const size = statPath(path)?.size;
  if (size === undefined) return wasCreated ? "is missing or inaccessible" : undefined;
  return size === 0 && (wasCreated || hasServed) ? "is empty (0 bytes)" : undefined;
}

/** Throws if this home had a SQLite database and no longer has it. Call it before anything opens the database. */
export function assertDatabasePresent(hostPaths: HostPaths, storage: StorageConfig): void {
  if (storage.kind !== "sqlite") return;
  const path = join(storage.dir, SQLITE_FILE_NAME);
  const restoreMarker = getRestoreMarkerPath(hostPaths);
  if (statPath(restoreMarker)) {
    throw new Error(
      `The database ${path} was lost, and its restore has not completed. Run "bulkhead restore <file>" again. ` +
        `To use the database as it is now, delete ${restoreMarker}.`,
    );
  }
  const loss = describeLoss(hostPaths, path);
  if (!loss) return;
  throw new Error(
    `The database ${path} ${loss}, but this home has been used. Check that its volume is mounted, put the file ` +
      `back, or run "bulkhead restore <file>" with a backup. To start again with no accounts or data, delete ` +
      `${storage.dir} and ${getMarkerPath(hostPaths)}.`,
  );
}

/** Replaces `assertDatabasePresent` for `restore`, which may create a lost database again. */
export async function markRestorePending(hostPaths: HostPaths, storage: StorageConfig): Promise<void> {
  if (storage.kind !== "sqlite" || !describeLoss(hostPaths, join(storage.dir, SQLITE_FILE_NAME))) return;
  await Deno.writeTextFile(getRestoreMarkerPath(hostPaths), "", { mode: 0o600 });
}

/** Call it only after the database was opened successfully, so that a crashed first start can be repeated. */
export async function markDatabaseCreated(hostPaths: HostPaths, storage: StorageConfig): Promise<void> {
  if (storage.kind !== "sqlite") return;
  if (!statPath(getMarkerPath(hostPaths))) {
    await Deno.writeTextFile(getMarkerPath(hostPaths), "", { mode: 0o600 });
  }
  if (statPath(getRestoreMarkerPath(hostPaths))) await Deno.remove(getRestoreMarkerPath(hostPaths));
}
