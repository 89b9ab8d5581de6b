/** Reads numbers as spreadsheets display them. A whole column has one decimal separator. */
import { PublicError } from "bulkhead";
import { quoteCell, type Table } from "./table.ts";

export type DecimalSeparator = "." | ",";
/** `null` is an empty cell. */
export type NumberColumn = (number | null)[];

const NUMBER_PATTERNS = {
  ".": /^[+-]?(?:\d*|[1-9]\d{0,2}(?:[,\s'’]\d{2,3})*[,\s'’]\d{3})(?:\.\d+)?(?:e[+-]?\d+)?$/i,
  ",": /^[+-]?(?:\d*|[1-9]\d{0,2}(?:[.\s'’]\d{3})+)(?:,\d+)?(?:e[+-]?\d+)?$/i,
};
const UNIT_PATTERN = /[\p{Sc}%]/u;
/** Excel keeps 15 significant digits. */
const LONG_INTEGER_PATTERN = /^[+-]?\d{16}/;
/** A postal code, a phone number, an ID or a placeholder, which conversion to a number would alter. */
const IDENTIFIER_PATTERN = /^\s*(?:0\d|\+)|\de\d|-\s*$|\P{ASCII}\s*$/iu;

/** Returns `NaN` if `cell` is not a number with this `separator`. Accounting formats write -5 as (5) or 5-, and 0 as -. */
function parseNumber(cell: string, separator: DecimalSeparator): number | null {
  const text = cell.normalize("NFKC").trim().replace(/^\((.+)\)$|^(\d.*)-$/, "-$1$2").replace(/^[-−]\s*/, "-")
    .trim();
  if (text === "") return null;
  if (text === "-") return 0;
  if (!NUMBER_PATTERNS[separator].test(text)) return NaN;
  const digits = text.replace(separator === "." ? /[,\s'’]/g : /[.\s'’]/g, "").replace(",", ".");
  const value = Number(digits);
  return Number.isFinite(value) && !LONG_INTEGER_PATTERN.test(digits) ? value : NaN;
}

/** Returns the values, or the index of a cell that prevents reading them. */
function parseColumn(
  cells: string[],
  separator?: DecimalSeparator,
): { values: NumberColumn } | { problem: "invalid" | "ambiguous"; index: number } {
  const readings = (separator ? [separator] : [".", ","] as const).map((candidate) => {
    const values: NumberColumn = [];
    for (const cell of cells) {
      const value = parseNumber(cell, candidate);
      if (Number.isNaN(value)) break;
      values.push(value);
    }
    return values;
  });
  const [values, otherValues] = readings.filter(({ length }) => length === cells.length);
  if (!values) return { problem: "invalid", index: Math.max(...readings.map(({ length }) => length)) };
  const index = otherValues?.findIndex((value, index) => value !== values[index]) ?? -1;
  return index < 0 ? { values } : { problem: "ambiguous", index };
}

/** Returns `undefined` for a column that has to stay text. */
export function parseOtherColumn(cells: string[], separator?: DecimalSeparator): NumberColumn | undefined {
  if (cells.some((cell) => IDENTIFIER_PATTERN.test(cell))) return undefined;
  const result = parseColumn(cells, separator);
  return "values" in result ? result.values : undefined;
}

/** The cells may share one `unit`: a currency symbol or `%`. */
export function parseValueColumn(
  { header, rows, rowNumbers, valueIndex }: Table,
  separator?: DecimalSeparator,
): { values: NumberColumn; unit: string } {
  const cells = rows.map((row) => row[valueIndex]!);
  const unit = cells.find((cell) => UNIT_PATTERN.test(cell))?.match(UNIT_PATTERN)?.[0] ?? "";
  const result = parseColumn(cells.map((cell) => cell.replace(unit, "")), separator);
  if ("values" in result) return { values: result.values, unit };

  const { problem, index } = result;
  const subject = `${quoteCell(cells[index]!)} in row ${rowNumbers[index]} of ${
    quoteCell(header[valueIndex]!)
  }`;
  if (problem === "ambiguous") {
    throw new PublicError(`${subject} is ambiguous. Set decimal_separator to "." or ",".`);
  }
  throw new PublicError(
    `${subject} is not a number of up to 15 digits in the format of the rows above it. Correct or empty the cell.`,
  );
}
