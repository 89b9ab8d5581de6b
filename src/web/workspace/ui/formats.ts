import { useMemo } from "preact/hooks";
import { useApp } from "../state/app.ts";

function createFormats(locale: string) {
  const dateTime = new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeStyle: "medium" });
  const utcDay = new Intl.DateTimeFormat(locale, { month: "short", day: "numeric", timeZone: "UTC" });
  // Cents, or two significant digits of an amount that would round to zero.
  const cents = new Intl.NumberFormat(locale, { minimumFractionDigits: 2, maximumFractionDigits: 2 });
  const fraction = new Intl.NumberFormat(locale, { maximumSignificantDigits: 2 });
  return {
    formatDate: (isoTime: string) => new Date(isoTime).toLocaleDateString(locale, { dateStyle: "medium" }),
    formatDateTime: (isoTime: string) => dateTime.format(new Date(isoTime)),
    formatUtcDay: (isoDate: string) => utcDay.format(new Date(isoDate)),
    formatCount: new Intl.NumberFormat(locale).format,
    formatCost: (cost: number) => (cost > 0 && cost < 0.1 ? fraction : cents).format(cost),
  };
}

/** Local midnight in ISO 8601, `dayOffset` days after the `date` of a date input; `null` if that is invalid. */
export function getDayStart(date: string, dayOffset: number): string | null {
  const start = new Date(`${date}T00:00`);
  start.setDate(start.getDate() + dayOffset);
  return start.toJSON();
}

/** Formats times and numbers in the selected locale. */
export function useFormats() {
  const { locale } = useApp().preferences.appearance.value;
  return useMemo(() => createFormats(locale), [locale]);
}
