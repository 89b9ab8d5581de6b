import type { Row } from "../database.ts";
import type { Driver, Session } from "../driver.ts";
import { listBackupTables, readSchemaVersion } from "../migrate.ts";
import { type BackupEntry, encodeBackup, type PluginOrigins } from "./format.ts";
import { createOrphanFilter } from "./orphans.ts";

/** Without these, a reader of the backup can neither forge cookies and tickets nor call a webhook. */
function omitSecrets(table: string, row: Row): Row | undefined {
  // A server generates the keys that it lacks.
  if (table === "signing_keys") return undefined;
  return table === "webhooks" ? { ...row, secret: null } : row;
}

async function* readBackupEntries(
  session: Session,
  onRow: (table: string) => void,
  origins?: PluginOrigins,
): AsyncGenerator<BackupEntry> {
  const schema = await readSchemaVersion(session);
  yield { schema, origins };
  const tables = listBackupTables(schema);
  const filterRow = tables.includes("users") ? await createOrphanFilter(session) : undefined;
  for (const table of tables) {
    const columns = await session.listColumns(table);
    yield { table, columns };
    for await (const stored of session.scanTable(table)) {
      const filtered = filterRow ? filterRow(table, stored) : stored;
      const row = filtered && omitSecrets(table, filtered);
      if (!row) continue;
      onRow(table);
      yield columns.map((column) => row[column]!);
    }
  }
}

/** Passes the bytes of a consistent snapshot to `save`, without blocking writers. */
export function exportBackup(
  db: Driver,
  save: (bytes: AsyncIterable<Uint8Array>) => Promise<void>,
  onRow: (table: string) => void,
  origins?: PluginOrigins,
): Promise<void> {
  return db.transaction(
    "snapshot",
    (session) => save(encodeBackup(readBackupEntries(session, onRow, origins))),
  );
}
