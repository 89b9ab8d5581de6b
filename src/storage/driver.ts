/** Extends `Database` with long transactions, for migrations, backup and restore. */
import type { Database, Row, SqlValue } from "./database.ts";

/** Column types. `text` sorts by code point, and `integer` has 64 bits. */
export interface ColumnTypes {
  text: string;
  integer: string;
}

/** One open transaction. It has no time limit and may block the thread, so no request uses one. */
export interface Session {
  types: ColumnTypes;
  query<Result = Row>(sql: string, params?: SqlValue[]): Promise<Result[]>;
  /** The names of a table's columns: none if there is no such table. */
  listColumns(table: string): Promise<string[]>;
  /** Every row of a table, streamed in small batches. */
  scanTable(table: string): Iterable<Row> | AsyncIterable<Row>;
  /** Blocks other connections' access to `tables` until the transaction ends. */
  lockTables(tables: string[]): Promise<void>;
}

export interface Driver extends Database {
  /**
   * Commits when `run` resolves. A `snapshot` reads a consistent state and blocks no writer; `exclusive`
   * transactions run one at a time, across processes.
   */
  transaction<Result>(
    mode: "snapshot" | "exclusive",
    run: (session: Session) => Promise<Result>,
  ): Promise<Result>;
}
