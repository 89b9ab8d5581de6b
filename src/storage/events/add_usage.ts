/** Adds to the usage totals of a day. Totals are kept for each user, and separately for each model and plugin. */
import type { Statement } from "../database.ts";
import { buildMultiRowStatements } from "../multi_row.ts";
import type { UsageTotals } from "../../protocol/http/usage.ts";

export interface UsageIncrements {
  /** Unix days. */
  day: number;
  byUserId: Map<string, UsageTotals>;
  byModel: Map<string, UsageTotals>;
  byPlugin: Map<string, UsageTotals>;
}

const COUNT_COLUMNS = [
  "input_tokens",
  "output_tokens",
  "cached_tokens",
  "estimated_tokens",
  "tool_calls",
  "action_calls",
] as const;
/** Columns are integers. One unit of cost would be too coarse for a small request, or overflow on a large total. */
const COUNTER_COLUMNS = [...COUNT_COLUMNS, "cost_micros", "cost_picos"];

function toCounterValues(totals: UsageTotals): number[] {
  const micros = Math.floor(totals.cost * 1e6);
  const picos = Math.round((totals.cost * 1e6 - micros) * 1e6);
  return [...COUNT_COLUMNS.map((column) => totals[column]), micros, picos];
}

function buildUpsertSql(table: string, keyColumns: string, values: string, condition: string): string {
  const assignments = COUNTER_COLUMNS.map((column) => `${column} = ${table}.${column} + excluded.${column}`);
  return `INSERT INTO ${table} (${keyColumns}, ${COUNTER_COLUMNS}) SELECT * FROM (${values}) AS batch
    WHERE ${condition} ON CONFLICT (${keyColumns}) DO UPDATE SET ${assignments}`;
}

/** Sorted by key, so that replicas lock rows in the same order. */
function toSortedRows(totalsByKey: Map<string, UsageTotals>, leadingValues: (string | number)[]) {
  return [...totalsByKey.keys()].sort().map((key) => [
    ...leadingValues,
    key,
    ...toCounterValues(totalsByKey.get(key)!),
  ]);
}

export function buildUsageUpserts({ day, byUserId, byModel, byPlugin }: UsageIncrements): Statement[] {
  const isExistingUser = "EXISTS (SELECT 1 FROM users WHERE id = column2)";
  return [
    ...buildMultiRowStatements(
      toSortedRows(byUserId, [day]),
      (values) => buildUpsertSql("user_usage", "day, user_id", values, isExistingUser),
    ),
    ...buildMultiRowStatements(
      [...toSortedRows(byModel, [day, "model"]), ...toSortedRows(byPlugin, [day, "plugin"])],
      (values) => buildUpsertSql("resource_usage", "day, kind, name", values, "TRUE"),
    ),
  ];
}
