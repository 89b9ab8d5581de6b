import { useState } from "preact/hooks";
import { BUILT_IN_PLUGIN, type UsageDimension, type UsageItem } from "../../../../protocol/http/usage.ts";
import { useText } from "../../state/app.ts";
import { Button } from "../../ui/button.tsx";
import { type Column, DataTable } from "../../ui/data_table.tsx";
import { useFormats } from "../../ui/formats.ts";
import { type Metric, METRIC_VALUES, useMetricFormat } from "./metrics.ts";

const PAGE_SIZE = 100;
const TOKEN_FIELDS = ["input_tokens", "cached_tokens", "output_tokens", "cost"] as const;
const CALL_FIELDS = ["tool_calls", "action_calls"] as const;

/** Decorative: the number that it shows is also given as text. */
export function Bar({ fraction, isFull }: { fraction: number; isFull?: boolean }) {
  return (
    <div class={isFull ? "bar danger" : "bar"} aria-hidden>
      <div style={{ width: `${Math.min(fraction, 1) * 100}%` }} />
    </div>
  );
}

/**
 * A table whose first column is a bar chart of `metric`. Days stay in order. Other keys are ranked by it,
 * and shown a page at a time.
 */
export function UsageTable(
  { by, items, metric }: { by: UsageDimension; items: UsageItem[]; metric: Metric },
) {
  const t = useText();
  const labels = t.admin.usage;
  const [shownCount, setShownCount] = useState(PAGE_SIZE);
  const { formatUtcDay } = useFormats();
  const formatMetric = useMetricFormat();
  const getValue = METRIC_VALUES[metric];
  const largestValue = Math.max(...items.map(getValue));

  function formatKey(key: string): string {
    if (by === "day") return formatUtcDay(key);
    return by === "plugin" && key === BUILT_IN_PLUGIN ? labels.builtInTools : key;
  }

  const keyColumn: Column<UsageItem> = {
    title: labels.keys[by],
    kind: "wrap",
    renderCell: (item) => (
      <>
        {formatKey(item.key)}
        <Bar fraction={getValue(item) / largestValue || 0} />
      </>
    ),
  };
  const fields = [...by === "plugin" ? [] : TOKEN_FIELDS, ...by === "model" ? [] : CALL_FIELDS];
  const numberColumns = fields.map((field): Column<UsageItem> => {
    const fieldMetric = field === "cost" ? "cost" : field.endsWith("_calls") ? "calls" : "tokens";
    return {
      title: labels.columns[field],
      kind: "number",
      renderCell: (item) => formatMetric(fieldMetric, item[field], item.estimated_tokens),
    };
  });
  const shownItems = by === "day"
    ? items
    : items.toSorted((a, b) => getValue(b) - getValue(a)).slice(0, shownCount);
  return (
    <>
      <DataTable label={labels.headings[by]} columns={[keyColumn, ...numberColumns]} items={shownItems} />
      {items.length > shownItems.length && (
        <Button onClick={() => setShownCount(shownCount + PAGE_SIZE)}>{t.showMore}</Button>
      )}
    </>
  );
}
