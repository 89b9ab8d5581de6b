/** Usage is read from daily totals, so the number of events does not affect a query. */
import { DAY_MS } from "../../lib/units.ts";
import type { UsageItem, UsageQuery } from "../../protocol/http/usage.ts";
import type { Database } from "../database.ts";

const TOTALS = `SUM(input_tokens) AS input_tokens, SUM(output_tokens) AS output_tokens,
  SUM(cached_tokens) AS cached_tokens, SUM(estimated_tokens) AS estimated_tokens,
  (SUM(cost_micros) + SUM(cost_picos) / 1e6) / 1e6 AS cost,
  SUM(tool_calls) AS tool_calls, SUM(action_calls) AS action_calls`;
const IN_RANGE = "day >= $1 AND day < $2";
const LARGEST_FIRST =
  "ORDER BY SUM(input_tokens + output_tokens) DESC, SUM(tool_calls + action_calls) DESC, key";

const buildResourceSql = (kind: "model" | "plugin") =>
  `SELECT name AS key, ${TOTALS} FROM resource_usage WHERE ${IN_RANGE} AND kind = '${kind}'
  GROUP BY name ${LARGEST_FIRST}`;

const SQL_BY_DIMENSION = {
  // A join would look up the name for each day of each user.
  user:
    `SELECT (SELECT username FROM users WHERE id = user_id) AS key, ${TOTALS} FROM user_usage WHERE ${IN_RANGE}
    GROUP BY user_id ${LARGEST_FIRST}`,
  model: buildResourceSql("model"),
  plugin: buildResourceSql("plugin"),
};

type TimeRange = Omit<UsageQuery, "by">;

function toDayRange({ since = 0, until = Number.MAX_SAFE_INTEGER }: TimeRange): number[] {
  return [Math.floor(since / DAY_MS), Math.ceil(until / DAY_MS)];
}

/** Removes the error of floating-point division, so that both databases give the same number. */
const roundCost = (item: UsageItem): UsageItem => ({ ...item, cost: Number(item.cost.toPrecision(12)) });

/** The totals of each day with any usage, oldest first: those of the user `userId`, or else everyone's. */
export async function listDailyUsage(db: Database, range: TimeRange, userId?: string): Promise<UsageItem[]> {
  const source = userId === undefined ? "resource_usage WHERE" : "user_usage WHERE user_id = $3 AND";
  const items = await db.scan<UsageItem>(
    `SELECT day AS key, ${TOTALS} FROM ${source} ${IN_RANGE} GROUP BY day ORDER BY day`,
    [...toDayRange(range), ...userId === undefined ? [] : [userId]],
  );
  return items.map((item) =>
    roundCost({ ...item, key: new Date(Number(item.key) * DAY_MS).toISOString().slice(0, 10) })
  );
}

export async function listUsage(db: Database, query: UsageQuery): Promise<UsageItem[]> {
  if (query.by === "day") return await listDailyUsage(db, query);
  return (await db.scan<UsageItem>(SQL_BY_DIMENSION[query.by], toDayRange(query))).map(roundCost);
}

/** The input and output tokens of a user in the UTC day that contains `time`. */
export async function getUsedTokens(db: Database, userId: string, time: number): Promise<number> {
  const row = await db.readOne<{ token_count: number }>(
    "SELECT input_tokens + output_tokens AS token_count FROM user_usage WHERE user_id = $1 AND day = $2",
    [userId, Math.floor(time / DAY_MS)],
  );
  return row?.token_count ?? 0;
}
