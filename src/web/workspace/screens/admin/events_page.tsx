import { Download } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import type { EventPage, StoredEvent } from "../../../../protocol/http/events.ts";
import { useApp, useText } from "../../state/app.ts";
import { Button } from "../../ui/button.tsx";
import { type Column, DataTable } from "../../ui/data_table.tsx";
import { ErrorNotice, Pending } from "../../ui/feedback.tsx";
import { useFormats } from "../../ui/formats.ts";
import { useTask } from "../../ui/tasks.ts";
import { EventFilterForm, type EventFilters, getEventsApiPath, parseEventFilters } from "./event_filters.tsx";

export function EventsPage() {
  const path = useApp().router.path.value;
  const filters = parseEventFilters(path);
  // Applying the same filters again loads the newest events.
  const [submitCount, setSubmitCount] = useState(0);
  return (
    <>
      <EventFilterForm filters={filters} onApply={() => setSubmitCount(submitCount + 1)} />
      <EventList key={`${submitCount} ${path}`} filters={filters} />
    </>
  );
}

function useEventColumns(): Column<StoredEvent>[] {
  const labels = useText().admin.events;
  const { formatDateTime } = useFormats();
  return [
    { title: labels.time, renderCell: ({ time }) => <time dateTime={time}>{formatDateTime(time)}</time> },
    { title: labels.type, renderCell: ({ type }) => <code>{type}</code> },
    {
      title: labels.user,
      renderCell: ({ user, via }) => user ?? (via === "command" && <small>{labels.commandLine}</small>),
    },
    { title: labels.plugin, renderCell: ({ plugin }) => plugin },
    {
      title: labels.target,
      kind: "wrap",
      renderCell: ({ target, detail }) => <>{target}{detail && <small>{detail}</small>}</>,
    },
    {
      title: labels.outcome,
      renderCell: ({ outcome }) => (
        <span class={`badge ${outcome === "ok" ? "good" : "warning"}`}>{outcome}</span>
      ),
    },
    { title: labels.requestId, renderCell: ({ request_id }) => <small>{request_id}</small> },
  ];
}

function EventList({ filters }: { filters: EventFilters }) {
  const t = useText();
  const labels = t.admin.events;
  const { gateway } = useApp();
  const columns = useEventColumns();
  const [loaded, setLoaded] = useState<EventPage>();
  const loading = useTask(async () => {
    const page = await gateway.get<EventPage>(getEventsApiPath(filters, { cursor: loaded?.cursor ?? "" }));
    setLoaded({ items: [...loaded?.items ?? [], ...page.items], cursor: page.cursor });
  });
  useEffect(() => void loading.run(), []);

  if (!loaded) return <Pending error={loading.error} onRetry={loading.run} />;
  if (loaded.items.length === 0) return <p class="muted" role="status">{labels.empty}</p>;
  return (
    <>
      <div class="table-actions row">
        <small role="status">{labels.count(loaded.items.length)}</small>
        <a
          class="button plain small"
          href={gateway.getUrl(getEventsApiPath(filters, { format: "csv" }))}
          download
        >
          <Download />
          {labels.exportCsv}
        </a>
      </div>
      <DataTable label={labels.title} columns={columns} items={loaded.items} />
      <ErrorNotice error={loading.error} />
      {loaded.cursor && (
        <Button aria-disabled={loading.busy} onClick={() => loading.run()}>{t.showMore}</Button>
      )}
    </>
  );
}
