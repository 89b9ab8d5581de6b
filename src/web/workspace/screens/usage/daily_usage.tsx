import type { UsageItem } from "../../../../protocol/http/usage.ts";
import { useText } from "../../state/app.ts";
import { useFormats } from "../../ui/formats.ts";
import { type Metric, METRIC_VALUES, sumItems, useMetricFormat } from "./metrics.ts";
import { UsageTable } from "./usage_table.tsx";

interface DailyUsageProps {
  /** Every date of the period. `items` omits those with no usage. */
  days: string[];
  items: UsageItem[];
  metric: Metric;
}

/** A period's totals, and its days as a chart and as a table. */
export function DailyUsage({ days, items, metric }: DailyUsageProps) {
  const labels = useText().admin.usage;
  const formatMetric = useMetricFormat();
  if (items.length === 0) return <p class="muted">{labels.empty}</p>;
  const estimatedTokens = sumItems(items, (item) => item.estimated_tokens);
  return (
    <div class="daily-usage stack">
      <dl class="totals">
        {(["tokens", "cost", "calls"] as const).map((name) => (
          <div key={name}>
            <dt>{labels.metrics[name]}</dt>
            <dd>{formatMetric(name, sumItems(items, METRIC_VALUES[name]), estimatedTokens)}</dd>
          </div>
        ))}
      </dl>
      {estimatedTokens > 0 && <small>{labels.estimated(formatMetric("tokens", estimatedTokens))}</small>}
      <ColumnChart days={days} items={items} metric={metric} />
      <details>
        <summary>{labels.showTable}</summary>
        <UsageTable by="day" items={items} metric={metric} />
      </details>
    </div>
  );
}

function ColumnChart({ days, items, metric }: DailyUsageProps) {
  const labels = useText().admin.usage;
  const { formatUtcDay } = useFormats();
  const formatMetric = useMetricFormat();
  const valuesByDay = new Map(items.map((item) => [item.key, METRIC_VALUES[metric](item)]));
  const largestValue = Math.max(...valuesByDay.values());
  const peak = formatMetric(metric, largestValue);
  return (
    <div class="column-chart" role="img" aria-label={labels.chartSummary(labels.metrics[metric], peak)}>
      <div>{labels.metrics[metric]} · {peak}</div>
      <div class="plot">
        {days.map((day) => {
          const value = valuesByDay.get(day) ?? 0;
          return (
            <div key={day} title={`${formatUtcDay(day)}: ${formatMetric(metric, value)}`}>
              {value > 0 && <span style={{ height: `${Math.max(value / largestValue * 100, 1)}%` }} />}
            </div>
          );
        })}
      </div>
      <div class="axis">
        {[...new Set([days[0]!, days.at(-1)!])].map((day) => <span key={day}>{formatUtcDay(day)}</span>)}
      </div>
    </div>
  );
}
