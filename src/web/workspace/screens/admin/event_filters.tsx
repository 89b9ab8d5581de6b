/** The filters of the events page. They are in the page's URL, so a filtered view can be linked to. */
import type { ComponentProps } from "preact";
import { useEffect, useId, useRef } from "preact/hooks";
import { EVENT_TYPES } from "../../../../protocol/events.ts";
import { useApp, useText } from "../../state/app.ts";
import { Button } from "../../ui/button.tsx";
import { Choice } from "../../ui/form.tsx";
import { getDayStart } from "../../ui/formats.ts";
import { getAdminPath } from "./paths.ts";

const FILTER_NAMES = ["user", "type", "plugin", "from", "to"] as const;

/** `from` and `to` are local dates, and both are inclusive. */
export type EventFilters = Partial<Record<typeof FILTER_NAMES[number], string>>;

function pickFilters(source: URLSearchParams | FormData): EventFilters {
  return Object.fromEntries(FILTER_NAMES.flatMap((name) => {
    const value = String(source.get(name) ?? "").trim();
    return value ? [[name, value]] : [];
  }));
}

export function getEventsPath(filters: EventFilters): string {
  const query = String(new URLSearchParams(filters));
  return getAdminPath("events") + (query && `?${query}`);
}

export function parseEventFilters(path: string): EventFilters {
  return pickFilters(new URLSearchParams(path.split("?")[1]));
}

export function getEventsApiPath(
  { from, to, ...names }: EventFilters,
  extra: Record<string, string>,
): string {
  // An invalid date is passed on, for the server to report.
  const range = {
    ...from && { since: getDayStart(from, 0) ?? from },
    ...to && { until: getDayStart(to, 1) ?? to },
  };
  return `/api/admin/events?${new URLSearchParams({ ...names, ...range, ...extra })}`;
}

export function EventFilterForm({ filters, onApply }: { filters: EventFilters; onApply(): void }) {
  const labels = useText().admin.events;
  const { router } = useApp();
  const form = useRef<HTMLFormElement>(null);
  // The form is not recreated when the URL changes, so that it keeps the focus.
  useEffect(() => {
    for (const name of FILTER_NAMES) {
      (form.current!.elements.namedItem(name) as HTMLInputElement).value = filters[name] ?? "";
    }
  }, [getEventsPath(filters)]);

  function applyFilters(nextFilters: EventFilters) {
    router.navigate(getEventsPath(nextFilters));
    onApply();
  }

  return (
    <form
      ref={form}
      class="filters"
      onSubmit={(event) => {
        event.preventDefault();
        applyFilters(pickFilters(new FormData(event.currentTarget)));
      }}
      onReset={() => applyFilters({})}
    >
      <FilterField label={labels.user} name="user" />
      <Choice
        label={labels.type}
        name="type"
        options={{ "": labels.allTypes, ...Object.fromEntries(EVENT_TYPES.map((type) => [type, type])) }}
      />
      <FilterField label={labels.plugin} name="plugin" />
      <FilterField label={labels.since} name="from" type="date" />
      <FilterField label={labels.until} name="to" type="date" />
      <div class="row">
        <Button type="submit" kind="primary">{labels.apply}</Button>
        <Button type="reset">{labels.clear}</Button>
      </div>
    </form>
  );
}

function FilterField({ label, ...input }: { label: string; name: keyof EventFilters; type?: "date" }) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <input id={id} autoComplete="off" autoCapitalize="off" {...input as ComponentProps<"input">} />
    </div>
  );
}
