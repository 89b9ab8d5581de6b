import { writeXlsxStream } from "hucre/xlsx";
import { type DecimalSeparator, type NumberColumn, parseOtherColumn } from "./numbers.ts";
import type { Group } from "./summary.ts";
import type { Table } from "./table.ts";

type Row = (string | number | null)[];

/**
 * Returns an .xlsx file of one sheet. Streaming keeps the sheet's XML, many times the size of the CSV, out of memory.
 * A string becomes a text cell, so one that starts with `=` is never a formula. hucre is pinned to 1.0.0 because
 * 1.3.0 writes a string such as `#N/A` as an error cell, with no option to keep it as text.
 */
function createWorkbook(name: string, header: string[], rows: Iterable<Row>): Promise<Uint8Array> {
  const columns = header.map((header) => ({ header, width: Math.min(Math.max(header.length + 2, 16), 50) }));
  return new Response(writeXlsxStream(rows, { name, columns, freezePane: { rows: 1 } })).bytes();
}

export function createSummaryWorkbook(groups: Group[], labelName: string, valueName: string) {
  return createWorkbook(
    "Summary",
    [labelName, "Count", `Sum of ${valueName}`, `Average of ${valueName}`],
    groups.values().map(({ label, count, sum, average }) => [label, count, sum, average]),
  );
}

/** Has every row of the table, with the columns of numbers converted. */
export function createDataWorkbook(
  { header, rows, valueIndex }: Table,
  valueColumn: { name: string; values: NumberColumn },
  separator?: DecimalSeparator,
) {
  const numberColumns = header.map((_, index) =>
    index === valueIndex ? valueColumn.values : parseOtherColumn(rows.map((row) => row[index]!), separator)
  );
  return createWorkbook(
    "Data",
    header.with(valueIndex, valueColumn.name),
    rows.values().map((row, rowIndex) =>
      row.map((cell, index) => numberColumns[index] ? numberColumns[index][rowIndex] ?? null : cell || null)
    ),
  );
}
