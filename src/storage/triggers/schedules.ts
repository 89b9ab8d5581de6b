/** The state that replicas share about a schedule. A lease prevents overlap, and `consumed_until` repetition. */
import type { ScheduleOutcome } from "../../protocol/http/triggers.ts";
import type { Database, SqlValue } from "../database.ts";

export interface ScheduleKey {
  /** The plugin's `dataKey`. */
  plugin: string;
  name: string;
}

export interface ScheduleRow {
  consumed_until: number;
  /** 0 after a run has finished. */
  lease_expires_at: number;
  started_at: number | null;
  finished_at: number | null;
  outcome: ScheduleOutcome | null;
  call_count: number;
  failure_count: number;
}

export interface RunSummary {
  outcome: ScheduleOutcome;
  callCount: number;
  failureCount: number;
}

export interface ScheduleLease extends ScheduleKey {
  runId: string;
}

const KEY = "plugin = $1 AND name = $2";

async function updateRow(db: Database, sql: string, { plugin, name }: ScheduleKey, params: SqlValue[]) {
  const statement = { sql: `${sql} RETURNING name`, params: [plugin, name, ...params], guard: true };
  return (await db.write([statement])).ok;
}

export function readSchedule(db: Database, { plugin, name }: ScheduleKey): Promise<ScheduleRow | undefined> {
  return db.readOne<ScheduleRow>(`SELECT * FROM schedules WHERE ${KEY}`, [plugin, name]);
}

/** Creates the row. A new or changed `expression` has no missed occurrences before `nowMs`. */
export async function saveSchedule(
  db: Database,
  { plugin, name }: ScheduleKey,
  expression: string,
  nowMs: number,
): Promise<void> {
  await db.write([{
    sql: `INSERT INTO schedules (plugin, name, expression, consumed_until) VALUES ($1, $2, $3, $4)
      ON CONFLICT (plugin, name) DO UPDATE SET expression = $3,
        consumed_until = CASE WHEN schedules.consumed_until > $4 THEN schedules.consumed_until ELSE $4 END
      WHERE schedules.expression <> $3`,
    params: [plugin, name, expression, nowMs],
  }]);
}

/**
 * Starts a run unless another holds the lease. With `occurrenceMs`, it also fails if that occurrence is consumed,
 * and consumes every occurrence up to `nowMs`.
 */
export function acquireScheduleLease(
  db: Database,
  lease: ScheduleLease,
  { nowMs, expiresAtMs, occurrenceMs }: { nowMs: number; expiresAtMs: number; occurrenceMs?: number },
): Promise<boolean> {
  const isManual = occurrenceMs === undefined;
  return updateRow(
    db,
    `UPDATE schedules SET run_id = $3, started_at = $4, lease_expires_at = $5, finished_at = NULL,
      outcome = NULL, call_count = 0, failure_count = 0 ${isManual ? "" : ", consumed_until = $4"}
      WHERE ${KEY} AND lease_expires_at <= $4 ${isManual ? "" : "AND consumed_until < $6"}`,
    lease,
    [lease.runId, nowMs, expiresAtMs, ...isManual ? [] : [occurrenceMs]],
  );
}

/** Resolves to false if the run has finished, or another has taken the lease. */
export function renewScheduleLease(
  db: Database,
  lease: ScheduleLease,
  expiresAtMs: number,
): Promise<boolean> {
  const sql = `UPDATE schedules SET lease_expires_at = $4 WHERE ${KEY} AND run_id = $3`;
  return updateRow(db, sql, lease, [lease.runId, expiresAtMs]);
}

export async function finishScheduleRun(
  db: Database,
  lease: ScheduleLease,
  { outcome, callCount, failureCount }: RunSummary,
  nowMs: number,
): Promise<void> {
  await updateRow(
    db,
    `UPDATE schedules SET run_id = NULL, lease_expires_at = 0, finished_at = $4, outcome = $5, call_count = $6,
      failure_count = $7 WHERE ${KEY} AND run_id = $3`,
    lease,
    [lease.runId, nowMs, outcome, callCount, failureCount],
  );
}
