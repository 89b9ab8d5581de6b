/** The one interface over SQLite and PostgreSQL. SQL is written once, in their common dialect, with `$1` parameters. */

export const SQLITE_FILE_NAME = "bulkhead.sqlite";

/** Text must be well-formed and free of NUL: store anything else as JSON. Integers come back as numbers. */
export type SqlValue = string | number | null;
export type Row = Record<string, SqlValue>;

export interface Statement {
  sql: string;
  params: SqlValue[];
  /** The batch is rolled back unless this statement returns a row (from `SELECT` or `RETURNING`). */
  guard?: boolean;
}

/** The rows of each statement, or the index of the guard that returned none. */
export type WriteResult = { ok: true; rows: Row[][] } | { ok: false; failedGuard: number };

export interface Database {
  /** Runs a query off the request thread. It sees every write that has resolved. */
  read<Result = Row>(sql: string, params: SqlValue[]): Promise<Result[]>;
  /** Like `read`, for one step of a long search. These run one at a time, and no `read` waits for them. */
  scan<Result = Row>(sql: string, params: SqlValue[]): Promise<Result[]>;
  /** Like `read`, for one row found through an index: cheap enough to run on the request thread. */
  readOne<Result = Row>(sql: string, params: SqlValue[]): Promise<Result | undefined>;
  /**
   * Runs the statements as one transaction, and resolves once it is durable. PostgreSQL runs it at read
   * committed, so a guard must be a write or follow one that locks the row it depends on.
   */
  write(statements: Statement[]): Promise<WriteResult>;
  close(): Promise<void>;
}

/** The database cannot be reached, or did not answer in time. */
export class StorageUnavailableError extends Error {
  override name = "StorageUnavailable";
}

/** The database reported corruption. Unlike an outage, this is not transient. */
export class StorageCorruptError extends StorageUnavailableError {
  override name = "StorageCorrupt";
}
