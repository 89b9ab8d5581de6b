import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { getErrorMessage } from "../../lib/errors.ts";
import { type Row, SQLITE_FILE_NAME, type SqlValue } from "../database.ts";
import type { Driver, Session } from "../driver.ts";
import { BUSY_TIMEOUT_MS, type Connection, openConnection, serializeError } from "./connection.ts";
import { createThread, deserializeError } from "./thread.ts";

/** When processes race to create a database, SQLite refuses the switch to WAL at once instead of waiting. */
async function switchToWal(db: Connection): Promise<void> {
  for (const deadline = Date.now() + BUSY_TIMEOUT_MS;; await sleep(10)) {
    try {
      db.all("PRAGMA journal_mode = WAL");
      return;
    } catch (error) {
      const { isOutage, isCorrupt } = serializeError(error);
      if (!isOutage || isCorrupt || Date.now() > deadline) throw error;
    }
  }
}

async function openForReading(directory: string, path: string): Promise<Connection> {
  try {
    await Deno.mkdir(directory, { recursive: true, mode: 0o700 });
    const db = openConnection(path);
    await switchToWal(db);
    db.raw.exec("PRAGMA query_only = ON");
    return db;
  } catch (error) {
    throw new Error(`Cannot open the database ${path}: ${getErrorMessage(error)}`);
  }
}

function createSession(db: Connection): Session {
  return {
    types: { text: "TEXT", integer: "INTEGER" },
    query: <Result>(sql: string, params?: SqlValue[]) => Promise.try(() => db.all(sql, params) as Result[]),
    listColumns: (table) =>
      Promise.resolve(
        db.all("SELECT name FROM pragma_table_info($1)", [table]).map((row) => row.name as string),
      ),
    scanTable: (table) => db.prepare(`SELECT * FROM ${table}`).iterate() as Iterable<Row>,
    // An exclusive transaction holds the whole database's write lock already.
    lockTables: () => Promise.resolve(),
  };
}

/** Writes, reads, scans and single rows each have a connection of their own, so no read waits for a sync to disk. */
export async function openSqlite(directory: string): Promise<Driver> {
  const path = join(directory, SQLITE_FILE_NAME);
  const inlineReader = await openForReading(directory, path);
  const reader = createThread(path, "reads");
  const writer = createThread(path, "writes");
  const scanner = createThread(path, "scans");
  const createRead = (thread: typeof reader) => async <Result>(sql: string, params: SqlValue[]) => {
    const { rows } = await thread.runJob([{ sql, params }]) as { rows: Row[][] };
    return rows[0] as Result[];
  };

  return {
    read: createRead(reader),
    scan: createRead(scanner),
    readOne<Result>(sql: string, params: SqlValue[]) {
      try {
        return Promise.resolve(inlineReader.prepare(sql).get(...params) as Result | undefined);
      } catch (error) {
        return Promise.reject(deserializeError(serializeError(error)));
      }
    },
    write: writer.runJob,
    async transaction(mode, run) {
      const db = openConnection(path);
      try {
        db.all(mode === "snapshot" ? "BEGIN" : "BEGIN IMMEDIATE");
        const result = await run(createSession(db));
        db.all("COMMIT");
        return result;
      } finally {
        db.raw.close();
      }
    },
    async close() {
      await Promise.all([reader.close(), scanner.close(), writer.close()]);
      if (inlineReader.raw.isOpen) inlineReader.raw.close();
    },
  };
}
