import type { ISql } from "postgres";
import type { Row, SqlValue } from "../database.ts";
import type { Driver, Session } from "../driver.ts";
import { createClient, rethrowDriverError, runQuery } from "./client.ts";

/** Small, because one row may contain megabytes. */
const CURSOR_BATCH_ROWS = 32;
const BEGIN = {
  snapshot: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
  // The lock's number is "bulkhead" in ASCII.
  exclusive:
    "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(x'62756c6b68656164'::bigint)",
};

function createSession(sql: ISql): Session {
  const runSessionQuery = <Result>(text: string, params?: SqlValue[]) =>
    runQuery<Result>(sql, text, params).catch(rethrowDriverError);
  return {
    types: { text: 'TEXT COLLATE "C"', integer: "BIGINT" },
    query: runSessionQuery,
    async listColumns(table) {
      const rows = await runSessionQuery<{ column_name: string }>(
        `SELECT column_name FROM information_schema.columns
        WHERE table_schema = current_schema() AND table_name = $1 ORDER BY ordinal_position`,
        [table],
      );
      return rows.map((row) => row.column_name);
    },
    async *scanTable(table) {
      for await (const rows of sql.unsafe(`SELECT * FROM ${table}`).cursor(CURSOR_BATCH_ROWS)) {
        yield* rows as Row[];
      }
    },
    async lockTables(tables) {
      await runSessionQuery(`LOCK TABLE ${tables.join(", ")}`);
    },
  };
}

/** Each transaction has a connection of its own, exempt from the pools' timeouts. */
export function createTransactionRunner(url: string): Driver["transaction"] {
  return async (mode, run) => {
    const client = createClient(url, { max: 1 });
    try {
      // Reserved, so that a lost connection fails the transaction and is not silently replaced.
      const session = createSession(await client.reserve().catch(rethrowDriverError));
      const encoding = client.parameters.server_encoding;
      if (encoding !== "UTF8") {
        throw new Error(
          `The PostgreSQL database has the encoding ${encoding}. Create one with ENCODING 'UTF8'.`,
        );
      }
      await session.query(BEGIN[mode]);
      const result = await run(session);
      await session.query("COMMIT");
      return result;
    } finally {
      await client.end({ timeout: 0 });
    }
  };
}
