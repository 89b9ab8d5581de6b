import { foldCase } from "bulkhead";
import type { NumberColumn } from "./numbers.ts";
import type { Table } from "./table.ts";

export interface Group {
  label: string;
  /** Empty cells are not counted. */
  count: number;
  sum: number;
  /** `null` if `count` is 0. */
  average: number | null;
}

/** Removes the error of binary fractions, as in 0.1 + 0.2. */
const roundResult = (value: number) => Number.isInteger(value) ? value : Number(value.toPrecision(15));

const TOTAL_PATTERN = /^\s*(?:(?:grand )?total|sum(?:me)?\b|gesamt|[合总總][计計])/i;

/** Whether the last row is named as a total, and has the sum of the others, give or take their rounding. */
export function hasTotalRow({ rows }: Table, values: NumberColumn): boolean {
  const total = values.at(-1) ?? NaN;
  const difference = Math.abs(total - Math.sumPrecise(values.slice(0, -1).map((value) => value ?? 0)));
  return rows.at(-1)!.some((cell) => TOTAL_PATTERN.test(cell)) && difference <= Math.abs(total) / 1000;
}

/** Groups `values` by `labels`, ignoring case as a pivot table does. The largest magnitude of `statistic` is first. */
export function summarizeGroups(
  labels: string[],
  values: NumberColumn,
  statistic: "sum" | "average" | "count",
): Group[] {
  const indexesByLabel = Map.groupBy(
    values.keys(),
    (index) => foldCase(labels[index]!.normalize("NFKC").trim()),
  );
  const groups = Array.from(indexesByLabel.values(), (indexes): Group => {
    const label = labels[indexes[0]!]!.trim();
    const numbers = indexes.flatMap((index) => values[index] ?? []);
    const sum = Math.sumPrecise(numbers);
    const count = numbers.length;
    return { label, count, sum: roundResult(sum), average: count ? roundResult(sum / count) : null };
  });
  // A note under the table has neither a label nor a value.
  return groups.filter(({ label, count }) => label || count).sort((a, b) =>
    Math.abs(b[statistic] ?? 0) - Math.abs(a[statistic] ?? 0)
  );
}
