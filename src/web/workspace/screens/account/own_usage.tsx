import { useMemo } from "preact/hooks";
import type { BudgetStatus, OwnUsage } from "../../../../protocol/http/usage.ts";
import { useApp, useText } from "../../state/app.ts";
import { Pending } from "../../ui/feedback.tsx";
import { useFormats } from "../../ui/formats.ts";
import { useLoaded } from "../../ui/tasks.ts";
import { DailyUsage } from "../usage/daily_usage.tsx";
import { listRecentDays } from "../usage/metrics.ts";
import { Bar } from "../usage/usage_table.tsx";

const DAY_COUNT = 30;

export function OwnUsageSummary() {
  const labels = useText().admin.usage;
  const { gateway } = useApp();
  const days = useMemo(() => listRecentDays(DAY_COUNT), []);
  const { value, error, reload } = useLoaded(() => gateway.get<OwnUsage>(`/api/usage?since=${days[0]}`));
  if (!value) return <Pending error={error} onRetry={reload} />;
  return (
    <>
      {value.budget ? <Budget budget={value.budget} /> : <p>{labels.noBudget}</p>}
      <DailyUsage days={days} items={value.items} metric="tokens" />
    </>
  );
}

function Budget({ budget }: { budget: BudgetStatus }) {
  const labels = useText().admin.usage;
  const { formatCount, formatDateTime } = useFormats();
  const { used_tokens: usedTokens, tokens_per_day: tokenLimit, resets_at: resetTime } = budget;
  const isExhausted = usedTokens >= tokenLimit;
  return (
    <div class="budget stack" role="group" aria-label={labels.budget}>
      <p>{labels.budgetUsed(formatCount(usedTokens), formatCount(tokenLimit))}</p>
      <Bar fraction={isExhausted ? 1 : usedTokens / tokenLimit} isFull={isExhausted} />
      <small>{(isExhausted ? labels.budgetExceeded : labels.budgetResets)(formatDateTime(resetTime))}</small>
    </div>
  );
}
