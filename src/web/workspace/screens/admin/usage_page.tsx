import { useMemo, useState } from "preact/hooks";
import type { UsageDimension, UsageItem } from "../../../../protocol/http/usage.ts";
import { useApp, useText } from "../../state/app.ts";
import { Pending } from "../../ui/feedback.tsx";
import { Choice } from "../../ui/form.tsx";
import { useLoaded } from "../../ui/tasks.ts";
import { DailyUsage } from "../usage/daily_usage.tsx";
import { listRecentDays, type Metric } from "../usage/metrics.ts";
import { UsageTable } from "../usage/usage_table.tsx";

const DAY_COUNTS = [1, 7, 30, 90, 365];
const DIMENSIONS: UsageDimension[] = ["day", "user", "model", "plugin"];

export function UsagePage() {
  const labels = useText().admin.usage;
  const [dayCount, setDayCount] = useState(30);
  const [metric, setMetric] = useState<Metric>("tokens");
  return (
    <>
      <div class="filters">
        <Choice
          label={labels.period}
          value={String(dayCount)}
          options={Object.fromEntries(DAY_COUNTS.map((count) => [count, labels.lastDays(count)]))}
          onChoose={(value) => setDayCount(Number(value))}
        />
        <Choice<Metric> label={labels.metric} value={metric} options={labels.metrics} onChoose={setMetric} />
      </div>
      <UsageReport key={dayCount} dayCount={dayCount} metric={metric} />
    </>
  );
}

/** A plugin has only calls, and a model has none. */
function selectMetric(by: UsageDimension, chosenMetric: Metric): Metric {
  if (by === "plugin") return "calls";
  return by === "model" && chosenMetric === "calls" ? "tokens" : chosenMetric;
}

function UsageReport({ dayCount, metric }: { dayCount: number; metric: Metric }) {
  const labels = useText().admin.usage;
  const { gateway } = useApp();
  const days = useMemo(() => listRecentDays(dayCount), []);
  const { value: reports, error, reload } = useLoaded(() =>
    Promise.all(DIMENSIONS.map(async (by) => ({
      by,
      ...await gateway.get<{ items: UsageItem[] }>(`/api/admin/usage?by=${by}&since=${days[0]}`),
    })))
  );
  if (!reports) return <Pending error={error} onRetry={reload} />;
  return (
    <>
      {reports.map(({ by, items }) =>
        by === "day"
          ? (
            <section key={by} class="card stack">
              <h2>{labels.headings.day}</h2>
              <DailyUsage days={days} items={items} metric={metric} />
            </section>
          )
          : items.length > 0 && (
            <section key={by} class="usage-section stack">
              <h2>{labels.headings[by]}</h2>
              <UsageTable by={by} items={items} metric={selectMetric(by, metric)} />
            </section>
          )
      )}
    </>
  );
}
