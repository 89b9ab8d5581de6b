/** Reads CSV as spreadsheets save it. */
import { PublicError } from "bulkhead";
import { CsvError, type Options, parse } from "csv-parse/sync";

export interface Table {
  header: string[];
  /** Each has as many cells as `header`. Blank rows are omitted. */
  rows: string[][];
  /** For each of `rows`, the number that a spreadsheet shows beside it. */
  rowNumbers: number[];
  labelIndex: number;
  valueIndex: number;
}

type ColumnNames = [label: string, value: string];

/** These keep a call within the default `memory_mb`. */
const MAX_FILE_BYTES = 8 * 1024 * 1024;
const MAX_ROW_COUNT = 100_000;
const MAX_CELL_COUNT = 500_000;
/** Excel's limits. */
const MAX_CELL_LENGTH = 32_767;
const MAX_COLUMN_COUNT = 16_384;

const DELIMITERS = [",", ";", "\t", "|"];
/** A title and notes may precede the header. */
const MAX_HEADER_ROW_NUMBER = 20;
const CSV_OPTIONS: Options = {
  record_delimiter: ["\r\n", "\n", "\r"],
  relax_column_count: true,
  relax_quotes: true,
  skip_empty_lines: true,
};

export const quoteCell = (text: string) =>
  JSON.stringify(text.length > 200 ? `${text.slice(0, 200)}…` : text);
const normalizeName = (name: string) => name.normalize().replace(/\s+/g, " ").trim().toLowerCase();
const isBlank = (cell: string) => cell.trim() === "";

/** Excel saves "Unicode Text" as UTF-16 with a BOM, and plain "CSV" in the system's code page. */
function decodeText(bytes: Uint8Array, encoding?: string): string {
  const bomEncoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.subarray(0, 2).toHex()];
  try {
    return new TextDecoder(bomEncoding ?? encoding, { fatal: true }).decode(
      bytes,
    );
  } catch {
    if (!bomEncoding && !encoding) {
      return new TextDecoder("windows-1252").decode(bytes);
    }
    throw new PublicError(
      `The file cannot be decoded as ${quoteCell(bomEncoding ?? encoding!)}.`,
    );
  }
}

/** Calls `onRow` for each row but empty lines, which `rowNumber` counts. A quote in an unquoted cell is literal. */
function parseRows(
  text: string,
  options: Options,
  onRow: (row: string[], rowNumber: number) => void,
): void {
  parse(text, {
    ...CSV_OPTIONS,
    ...options,
    on_record: (row, { records, empty_lines }) => void onRow(row, records + empty_lines),
  });
}

/** The header is the first row that has both `names`, which also determines the delimiter. */
function findHeader(text: string, delimiters: string[], names: ColumnNames) {
  let widestRow: string[] = [];
  for (const delimiter of delimiters) {
    const rows = new Map<number, string[]>();
    const options = {
      delimiter,
      to: MAX_HEADER_ROW_NUMBER,
      skip_records_with_error: true,
    };
    parseRows(
      text.slice(0, 256 * 1024),
      options,
      (row, rowNumber) => rows.set(rowNumber, row),
    );
    for (const [rowNumber, row] of rows) {
      const rowNames = row.map(normalizeName);
      const [labelIndex, valueIndex] = names.map((name) => rowNames.indexOf(normalizeName(name)));
      if (row.length > widestRow.length) widestRow = row;
      if (labelIndex! < 0 || valueIndex! < 0) continue;
      for (const index of [labelIndex!, valueIndex!]) {
        if (rowNames.lastIndexOf(rowNames[index]!) === index) continue;
        throw new PublicError(
          `Several columns are named ${quoteCell(row[index]!)}. Rename all but one.`,
        );
      }
      return {
        delimiter,
        rowNumber,
        row,
        labelIndex: labelIndex!,
        valueIndex: valueIndex!,
      };
    }
  }
  throw new PublicError(
    `No header has the columns ${names.map(quoteCell).join(" and ")}. ` +
      `The file has: ${
        widestRow.slice(0, 20).map((cell) => quoteCell(cell.slice(0, 40))).join(
          ", ",
        )
      }.`,
  );
}

export function readTable(
  bytes: Uint8Array,
  names: ColumnNames,
  encoding?: string,
): Table {
  if (bytes.length > MAX_FILE_BYTES) {
    throw new PublicError("The file is larger than 8 MiB. Split it.");
  }
  const decoded = decodeText(bytes, encoding);
  if (decoded.includes("\0")) {
    throw new PublicError('The file is not CSV text. Save it as "CSV UTF-8".');
  }
  const [separatorLine = "", declaredDelimiter] = /^"?sep=(.)"?\1*(?:\r\n?|\n)/i.exec(decoded) ?? [];
  const text = decoded.slice(separatorLine.length);
  if (isBlank(text)) throw new PublicError("The file is empty.");

  const { delimiter, rowNumber: headerRowNumber, row: headerRow, ...indexes } = findHeader(
    text,
    declaredDelimiter ? [declaredDelimiter] : DELIMITERS,
    names,
  );
  const header = headerRow.map((name) => name.trim());
  if (header.length > MAX_COLUMN_COUNT) {
    throw new PublicError(
      `The file has more than ${MAX_COLUMN_COUNT} columns.`,
    );
  }
  const table: Table = { header, rows: [], rowNumbers: [], ...indexes };

  function addRow(row: string[], rowNumber: number) {
    if (row.some((cell) => cell.length > MAX_CELL_LENGTH)) {
      throw new PublicError(
        `Row ${rowNumber} has a cell of more than ${MAX_CELL_LENGTH} characters.`,
      );
    }
    if (rowNumber <= headerRowNumber || row.every(isBlank)) return;
    if (!row.slice(header.length).every(isBlank)) {
      throw new PublicError(
        `Row ${rowNumber} has ${row.length} cells, and the header has ${header.length}. ` +
          `Put quotes around a cell that contains ${quoteCell(delimiter)}.`,
      );
    }
    if (table.rows.length === MAX_ROW_COUNT) {
      throw new PublicError(
        `The file has more than ${MAX_ROW_COUNT} rows. Split it.`,
      );
    }
    if ((table.rows.length + 1) * header.length > MAX_CELL_COUNT) {
      throw new PublicError(
        `The file has more than ${MAX_CELL_COUNT} cells. Remove columns, or split it.`,
      );
    }
    table.rows.push(header.map((_, index) => row[index] ?? ""));
    table.rowNumbers.push(rowNumber);
  }

  // csv-parse constructs an error for each row whose width differs from the first one's, which is 15 times slower.
  // The first row may be a title, so a blank row 0 of the header's width precedes it.
  const blankRow = `${delimiter.repeat(header.length - 1)}\n`;
  try {
    parseRows(
      blankRow + text,
      { delimiter },
      (row, rowNumber) => addRow(row, rowNumber - 1),
    );
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const rowNumber = Number(error.records) + Number(error.empty_lines);
    throw new PublicError(
      `Row ${rowNumber} is not valid CSV. ${error.message.split(":")[0]}.`,
    );
  }
  if (table.rows.length === 0) {
    throw new PublicError("The file has no rows under its header.");
  }
  return table;
}
