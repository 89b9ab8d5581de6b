import { DAY_MS } from "../../../../lib/units.ts";
import type { UsageTotals } from "../../../../protocol/http/usage.ts";
import { useFormats } from "../../ui/formats.ts";

export type Metric = "tokens" | "cost" | "calls";

export const METRIC_VALUES: Record<Metric, (totals: UsageTotals) => number> = {
  tokens: (totals) => totals.input_tokens + totals.output_tokens,
  cost: (totals) => totals.cost,
  calls: (totals) => totals.tool_calls + totals.action_calls,
};

export function sumItems(items: UsageTotals[], getValue: (totals: UsageTotals) => number): number {
  return items.reduce((sum, item) => sum + getValue(item), 0);
}

/** The UTC dates of the last `dayCount` days, ending with today. */
export function listRecentDays(dayCount: number): string[] {
  const now = Date.now();
  return Array.from(
    { length: dayCount },
    (_, index) => new Date(now - (dayCount - 1 - index) * DAY_MS).toISOString().slice(0, 10),
  );
}

/** Returns a function that formats a value of a metric, with "≈" if any tokens behind it are estimated. */
export function useMetricFormat() {
  const { formatCost, formatCount } = useFormats();
  return (metric: Metric, value: number, estimatedTokens = 0) =>
    (estimatedTokens > 0 && value > 0 && metric !== "calls" ? "≈" : "") +
    (metric === "cost" ? formatCost(value) : formatCount(value));
}
