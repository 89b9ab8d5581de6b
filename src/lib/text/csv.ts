/**
 * The position before a character that starts a formula, at the start of a cell. A spreadsheet whose locale has another
 * separator ignores the quotes and splits the text, so a cell may also start after any separator or line break.
 */
const FORMULA_START = /(?<=^|[,;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠])/g;

/** Formats one line of RFC 4180. Text that a spreadsheet would evaluate gets a leading apostrophe. */
export function formatCsvLine(cells: (string | null)[]): string {
  const quoted = cells.map((cell) => `"${(cell ?? "").replace(FORMULA_START, "'").replaceAll('"', '""')}"`);
  return `${quoted.join(",")}\r\n`;
}
