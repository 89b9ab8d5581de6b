/** Fills a database with one statement for each table, which is quick enough for millions of rows. */
import { DAY_MS } from "../../src/lib/units.ts";
import { createEmptyTotals } from "../../src/protocol/http/usage.ts";
import { buildUsageUpserts } from "../../src/storage/events/add_usage.ts";
import eventsMigration from "../../src/storage/migrations/004/events.ts";
import { createNumberedNames } from "./deployment.ts";

/** Within the default retention. */
export const EVENT_SPAN_MS = 80 * DAY_MS;
const USAGE_DAYS = 365;

/** A subquery whose column `n` has the values from 0 to `count - 1`, in order. */
export const buildSeries = (count) =>
  `(WITH RECURSIVE series (n) AS (SELECT CAST(0 AS BIGINT) UNION ALL SELECT n + 1 FROM series WHERE n + 1 < ${count})
    SELECT n FROM series) AS series`;

/** Runs the statements in one transaction, which has no timeout. */
export const runStatements = (db, statements) =>
  db.transaction("exclusive", async (session) => {
    for (const sql of statements) await session.query(sql);
  });

/** The name and the id of each are `user0`, `user1` and so on. */
export const addUsers = (db, count) =>
  runStatements(db, [
    `INSERT INTO users (id, username, username_key, is_admin, roles, created_at)
      SELECT 'user' || n, 'user' || n, 'user' || n, 0, '["staff"]', 0 FROM ${buildSeries(count)}`,
  ]);

/**
 * The worst case: a row for each event. `user0` has the older half, and the type `login` one in a thousand.
 * Building the indexes afterwards is several times quicker than updating them for each row.
 */
export function addEvents(db, count, endTime) {
  const indexStatements = eventsMigration.buildStatements({ text: "", integer: "" })
    .filter((sql) => sql.startsWith("CREATE INDEX events_"));
  const username = `CASE WHEN n < ${count >> 1} THEN 'user0' ELSE 'user' || (1 + n % 199) END`;
  const time = `${endTime - EVENT_SPAN_MS} + n * ${Math.max(1, Math.floor(EVENT_SPAN_MS / count))}`;
  return runStatements(db, [
    ...indexStatements.map((sql) => `DROP INDEX ${sql.split(" ")[2]}`),
    `INSERT INTO events (time, id, type, username, username_key, plugin, target, outcome, via, occurrences)
      SELECT ${time}, n, CASE WHEN n % 1000 = 1 THEN 'login' ELSE 'tool.call' END, ${username}, ${username},
        CASE WHEN n % 1000 <> 1 THEN 'plugin' || (n % 10) END, 'tool', 'ok', 'agent', '[[0],["request-' || n || '"]]'
      FROM ${buildSeries(count)}`,
    ...indexStatements,
  ]);
}

/** A year in which the first `userCount` users of `addUsers`, 5 models and 50 plugins are active each day. */
export async function addUsage(db, userCount, endTime) {
  const totals = { ...createEmptyTotals(), input_tokens: 1000, cost: 0.01, tool_calls: 10 };
  const mapToTotals = (prefix, count) =>
    new Map(createNumberedNames(prefix, count).map((key) => [key, totals]));
  const firstDay = Math.floor(endTime / DAY_MS) - USAGE_DAYS + 1;
  await db.write(buildUsageUpserts({
    day: firstDay,
    byUserId: mapToTotals("user", userCount),
    byModel: mapToTotals("model", 5),
    byPlugin: mapToTotals("plugin", 50),
  }));
  await db.transaction("exclusive", async (session) => {
    for (const table of ["user_usage", "resource_usage"]) {
      const columns = await session.listColumns(table);
      await session.query(
        `INSERT INTO ${table} (${columns}) SELECT ${
          columns.map((name) => name === "day" ? "day + n + 1" : name)
        }
          FROM ${buildSeries(USAGE_DAYS - 1)} CROSS JOIN ${table} WHERE day = ${firstDay} ORDER BY n`,
      );
    }
  });
}
