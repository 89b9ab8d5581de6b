import { DatabaseSync, type StatementSync } from "node:sqlite";
import type { Row, SqlValue } from "../database.ts";

/** The timeout for another process's write lock. */
export const BUSY_TIMEOUT_MS = 10_000;
const MAX_CACHED_STATEMENTS = 500;
const PRAGMAS = [
  "synchronous = FULL",
  // Temporary files would be created outside the database's directory.
  "temp_store = MEMORY",
  // Shrinks the write-ahead log to 16 MiB again after a burst.
  "journal_size_limit = 16777216",
];
/** SQLite's codes for: busy, read-only, I/O error, disk full, cannot open. */
const OUTAGE_CODES = [5, 8, 10, 13, 14];
/** `SQLITE_CORRUPT` and `SQLITE_NOTADB`. */
const CORRUPTION_CODES = [11, 26];

export interface Connection {
  raw: DatabaseSync;
  prepare(sql: string): StatementSync;
  all(sql: string, params?: SqlValue[]): Row[];
}

export function openConnection(path: string): Connection {
  const raw = new DatabaseSync(path, { timeout: BUSY_TIMEOUT_MS, enableForeignKeyConstraints: true });
  // Not `exec`, whose errors lack the code that identifies an outage.
  for (const pragma of PRAGMAS) raw.prepare(`PRAGMA ${pragma}`).run();
  const cache = new Map<string, StatementSync>();

  function prepare(sql: string): StatementSync {
    let statement = cache.get(sql);
    if (!statement) {
      if (cache.size === MAX_CACHED_STATEMENTS) cache.clear();
      // SQLite takes `$1` for a name; its numbered parameters are `?1`.
      cache.set(sql, statement = raw.prepare(sql.replace(/\$(?=\d)/g, "?")));
    }
    return statement;
  }

  return { raw, prepare, all: (sql, params = []) => prepare(sql).all(...params) as Row[] };
}

/** An error that can be posted between threads. `isOutage` means that the statement did not cause it. */
export interface SerializedError {
  message: string;
  isOutage: boolean;
  isCorrupt: boolean;
}

export function serializeError(error: unknown): SerializedError {
  const { message, errcode = 0 } = error as Error & { errcode?: number };
  const primaryCode = errcode & 0xff;
  const isCorrupt = CORRUPTION_CODES.includes(primaryCode);
  return { message, isOutage: isCorrupt || OUTAGE_CODES.includes(primaryCode), isCorrupt };
}
