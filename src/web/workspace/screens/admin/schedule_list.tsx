import { Play } from "lucide-preact";
import type { ScheduleListing } from "../../../../protocol/http/triggers.ts";
import { useApp, useText } from "../../state/app.ts";
import { Button } from "../../ui/button.tsx";
import { ErrorNotice } from "../../ui/feedback.tsx";
import { useFormats } from "../../ui/formats.ts";
import { useTask } from "../../ui/tasks.ts";

export function ScheduleList({ schedules, onRun }: { schedules: ScheduleListing[]; onRun(): unknown }) {
  const labels = useText().admin.schedules;
  if (!schedules[0]) return null;
  return (
    <ul class="rows schedules" aria-label={labels.title(schedules[0].plugin)}>
      {schedules.map((schedule) => <ScheduleRow key={schedule.name} schedule={schedule} onRun={onRun} />)}
    </ul>
  );
}

function ScheduleRow({ schedule, onRun }: { schedule: ScheduleListing; onRun(): unknown }) {
  const labels = useText().admin.schedules;
  const { gateway } = useApp();
  const { formatDateTime } = useFormats();
  const { plugin, name, cron, timezone, scope, running, last_run: lastRun, next_run_at: nextRunTime } =
    schedule;
  const starting = useTask(async () => {
    await gateway.post(`/api/admin/schedules/${encodeURIComponent(plugin)}/${encodeURIComponent(name)}/run`);
    await onRun();
  });
  return (
    <li>
      <div>
        <strong>{name}</strong>
        <small>
          <code>{cron}</code> · {timezone}
          {scope === "per_user" && ` · ${labels.perUser}`}
        </small>
      </div>
      <div>
        <small>{labels.lastRun}</small>
        {lastRun ? formatDateTime(lastRun.started_at) : labels.noRun} {running
          ? <span class="badge">{labels.running}</span>
          : lastRun && (
            <span class={`badge ${lastRun.outcome === "ok" ? "good" : "warning"}`}>{lastRun.outcome}</span>
          )}
        {Boolean(lastRun?.failure_count) && (
          <small>{labels.failures(lastRun!.failure_count, lastRun!.call_count)}</small>
        )}
      </div>
      <div>
        <small>{labels.nextRun}</small>
        {nextRunTime ? formatDateTime(nextRunTime) : labels.noRun}
      </div>
      <Button
        class="small"
        icon={Play}
        aria-label={labels.runNowLabel(name)}
        aria-disabled={running || starting.busy}
        onClick={() => running || starting.run()}
      >
        {labels.runNow}
      </Button>
      <ErrorNotice error={starting.error} />
    </li>
  );
}
