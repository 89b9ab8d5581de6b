import type { Database } from "../database.ts";

/**
 * Deletes the oldest `rowCount` rows whose `time` is from `startTime` to before `cutoffTime`, and any with the same
 * time as the last of them. Returns their times.
 *
 * PostgreSQL keeps the index entries of deleted rows until a vacuum. A batch reads none of those if `startTime` is
 * where the previous batch ended. The planner would read them all to estimate a join, or a bound that is a constant.
 */
export async function deleteExpiredEvents(
  db: Database,
  cutoffTime: number,
  rowCount: number,
  startTime = 0,
): Promise<number[]> {
  const result = await db.write([{
    sql: `DELETE FROM events WHERE time >= (SELECT $3) AND time <= (SELECT MAX(time) FROM (
      SELECT time FROM events WHERE time >= (SELECT $3) AND time < (SELECT $1) ORDER BY time LIMIT $2
    ) AS batch) RETURNING time`,
    params: [cutoffTime, rowCount, startTime],
  }]);
  return result.ok ? result.rows[0]!.map(({ time }) => time as number) : [];
}
