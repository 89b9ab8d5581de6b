import { MIB } from "../../lib/units.ts";
import { LOCAL_USER } from "../../protocol/http/account_rules.ts";
import type { SqlValue } from "../database.ts";
import type { Driver, Session } from "../driver.ts";
import {
  assertSupportedVersion,
  dropSchema,
  listBackupTables,
  readSchemaVersion,
  upgradeSchema,
} from "../migrate.ts";
import { buildMultiRowStatement } from "../multi_row.ts";
import { decodeBackup, type PluginOrigins } from "./format.ts";

const MAX_INSERT_ROWS = 100;
const MAX_INSERT_LENGTH = MIB;

/** Rows that start-up or a command creates, or that only count other rows. A database with only these counts as empty. */
const REPLACEABLE_ROWS: Record<string, string> = {
  events: "username IS NULL",
  signing_keys: "TRUE",
  connection_key: "TRUE",
  store_usage: "TRUE",
  store_scopes: "TRUE",
  users: `id = '${LOCAL_USER}'`,
};

async function assertDatabaseEmpty(session: Session): Promise<void> {
  const tables = listBackupTables(await readSchemaVersion(session));
  await session.lockTables(tables);
  for (const table of tables) {
    const rows = await session.query(
      `SELECT 1 FROM ${table} WHERE NOT (${REPLACEABLE_ROWS[table] ?? "FALSE"}) LIMIT 1`,
    );
    if (rows.length > 0) {
      throw new Error(
        `The database is not empty: "${table}" has rows. Restore into a new home or a new database.`,
      );
    }
  }
}

/** Inserts rows in batches. The file's column names reach SQL only if they are the table's own. */
async function createTableLoader(session: Session, table: string, columns: string[]) {
  const tableColumns = await session.listColumns(table);
  if (tableColumns.length !== columns.length || !tableColumns.every((column) => columns.includes(column))) {
    throw new Error(`The backup's columns of "${table}" do not match its schema version.`);
  }
  let rows: SqlValue[][] = [];
  let length = 0;

  async function flushRows(): Promise<void> {
    if (rows.length === 0) return;
    const { sql, params } = buildMultiRowStatement(
      rows,
      (values) => `INSERT INTO ${table} (${columns}) ${values}`,
    );
    await session.query(sql, params);
    rows = [];
    length = 0;
  }

  async function addRow(row: SqlValue[]): Promise<void> {
    rows.push(row);
    for (const value of row) length += String(value).length;
    if (rows.length === MAX_INSERT_ROWS || length > MAX_INSERT_LENGTH) await flushRows();
  }

  return { table, addRow, flushRows };
}

/**
 * Restores a backup into an empty database, atomically. The rows go into the schema they came from, which is
 * then migrated like any database, so old backups need no code of their own. Resolves to the origins in
 * the backup's header.
 */
export function importBackup(
  db: Driver,
  bytes: AsyncIterable<Uint8Array>,
  onRow: (table: string) => void,
): Promise<PluginOrigins> {
  return db.transaction("exclusive", async (session) => {
    await assertDatabaseEmpty(session);
    let origins: PluginOrigins = {};
    let remainingTables: string[] = [];
    let loader: Awaited<ReturnType<typeof createTableLoader>> | undefined;
    for await (const entry of decodeBackup(bytes)) {
      if (Array.isArray(entry)) {
        onRow(loader!.table);
        await loader!.addRow(entry);
      } else if ("schema" in entry) {
        assertSupportedVersion("The backup", entry.schema);
        origins = entry.origins ?? {};
        await dropSchema(session);
        await upgradeSchema(session, entry.schema);
        remainingTables = listBackupTables(entry.schema);
      } else {
        if (entry.table !== remainingTables.shift()) {
          throw new Error(`The backup has the unexpected table ${JSON.stringify(entry.table)}.`);
        }
        await loader?.flushRows();
        loader = await createTableLoader(session, entry.table, entry.columns);
      }
    }
    if (remainingTables.length > 0) throw new Error(`The backup lacks the table "${remainingTables[0]}".`);
    await loader!.flushRows();
    await upgradeSchema(session);
    return origins;
  });
}
