/** `Database.write` in one round trip, so that no lock is held while a message crosses the network. */
import type { Sql } from "postgres";
import { getErrorMessage } from "../../lib/errors.ts";
import type { Row, Statement, WriteResult } from "../database.ts";
import { buildQuery, getSqlState } from "./client.ts";

const DEADLOCK = "40P01";
/** PostgreSQL logs the error that a failed guard raises, so its text is for an operator. */
const GUARD_FAILURE_TEXT = "Not a fault: Bulkhead rolled back a conditional write.";
const DEADLOCK_RETRIES = 3;
/** If the network fails in the middle of a batch, the server ends the session, and frees its locks, after 10 s. */
const BEGIN_STATEMENTS = [
  "BEGIN ISOLATION LEVEL READ COMMITTED",
  `SELECT set_config('tcp_keepalives_idle', '4', TRUE), set_config('tcp_keepalives_interval', '2', TRUE),
    set_config('tcp_keepalives_count', '3', TRUE)`,
];

/** Returns the rows of `sql`. If there is none, an invalid cast aborts the transaction, since plain SQL has no RAISE. */
function buildGuardSql(sql: string): string {
  return `WITH guard AS MATERIALIZED (${sql})
    SELECT guard.* FROM (
      SELECT CAST(CASE COUNT(*) WHEN 0 THEN '${GUARD_FAILURE_TEXT}' ELSE '1' END AS INTEGER) AS passed FROM guard
    ) AS guard_result
    LEFT JOIN guard ON TRUE WHERE guard_result.passed = 1`;
}

async function attemptWrite(pool: Sql, statements: Statement[]): Promise<WriteResult> {
  using sql = await pool.reserve();
  // A guard that fails has written nothing, so one that is alone needs no rollback.
  const isAlone = statements.length === 1;
  try {
    const results = await sql.batch([
      ...BEGIN_STATEMENTS.map((text) => buildQuery(sql, text)),
      ...statements.map(({ sql: text, params, guard }) =>
        buildQuery(sql, guard && !isAlone ? buildGuardSql(text) : text, params)
      ),
      buildQuery(sql, "COMMIT"),
    ]);
    const rows = results.slice(BEGIN_STATEMENTS.length, -1).map((rows): Row[] => [...rows]);
    return isAlone && statements[0]!.guard && rows[0]!.length === 0
      ? { ok: false, failedGuard: 0 }
      : { ok: true, rows };
  } catch (error) {
    // If this fails then so has the connection, and `error` says why.
    await buildQuery(sql, "ROLLBACK").catch(() => {});
    const failedGuard = (error as { index: number }).index - BEGIN_STATEMENTS.length;
    if (!getErrorMessage(error).includes(GUARD_FAILURE_TEXT) || !statements[failedGuard]?.guard) throw error;
    return { ok: false, failedGuard };
  }
}

export async function writeWithRetry(pool: Sql, statements: Statement[]): Promise<WriteResult> {
  for (let retries = 0;; retries++) {
    try {
      return await attemptWrite(pool, statements);
    } catch (error) {
      if (getSqlState(error) !== DEADLOCK || retries === DEADLOCK_RETRIES) throw error;
    }
  }
}
