/** Formats the file tools' results as pages within `MAX_TOOL_RESULT_BYTES`. */
import { getByteLength, truncateCodePoints } from "../../lib/text/length.ts";
import { KIB } from "../../lib/units.ts";
import { MAX_TOOL_RESULT_BYTES } from "../../protocol/limits.ts";
import { PublicError } from "../../sdk/errors.ts";

/** Reserves 4 KiB for the notes that follow the lines. */
const MAX_PAGE_BYTES = MAX_TOOL_RESULT_BYTES - 4 * KIB;
const MAX_NOTE_LENGTH = 800;

/** Yields lines without their terminators. A final terminator does not start another line. */
export function* splitLines(text: string): Generator<string> {
  for (let start = 0; start < text.length;) {
    const newlineIndex = text.indexOf("\n", start);
    const end = newlineIndex === -1 ? text.length : newlineIndex;
    yield text.slice(start, newlineIndex > start && text[end - 1] === "\r" ? end - 1 : end);
    start = end + 1;
  }
}

/** One page of `lines` from `offset`, with the offset of the next page. Stops consuming `lines` when it is full. */
export async function formatResultPage(
  lines: Iterable<string> | AsyncIterable<string>,
  offset: number,
  getWarnings: () => string[] = () => [],
): Promise<string> {
  const page: string[] = [];
  let lineCount = 0;
  let byteCount = 0;
  for await (const line of lines) {
    if (lineCount++ < offset) continue;
    if ((byteCount += getByteLength(line) + 1) > MAX_PAGE_BYTES) {
      page.push(`[There is more. Continue with offset ${lineCount - 1}.]`);
      break;
    }
    page.push(line);
  }
  if (page.length === 0) {
    page.push(lineCount === 0 ? "Nothing found." : `Nothing more: there are ${lineCount} results.`);
  }
  return [...page, ...getWarnings().map((note) => truncateCodePoints(note, MAX_NOTE_LENGTH))].join("\n");
}

/** Numbered lines of a file, after `offset` lines and `column` UTF-16 units of the next one. */
export function formatFilePage(text: string, offset: number, limit: number, column: number): string {
  const page: string[] = [];
  let lineNumber = 0;
  let byteCount = 0;
  for (const line of splitLines(text)) {
    if (++lineNumber <= offset) continue;
    const label = `${lineNumber}\t`;
    const visibleText = page.length === 0 ? line.slice(column) : line;
    byteCount += label.length + getByteLength(visibleText) + 1;
    if (byteCount > MAX_PAGE_BYTES && page.length === 0) {
      const { read } = new TextEncoder().encodeInto(visibleText, new Uint8Array(MAX_PAGE_BYTES));
      if (read < visibleText.length) {
        const hint = `[Line ${lineNumber} is cut. Continue with offset ${offset} and column ${
          column + read
        }.]`;
        return `${label}${visibleText.slice(0, read)}\n${hint}`;
      }
    } else if (byteCount > MAX_PAGE_BYTES || page.length === limit) {
      return [...page, `[There is more. Continue with offset ${lineNumber - 1}.]`].join("\n");
    }
    page.push(label + visibleText);
  }
  if (lineNumber === 0) return "[The file is empty.]";
  if (page.length === 0) {
    throw new PublicError(`offset ${offset} is past the end: the file has ${lineNumber} lines.`);
  }
  return page.join("\n");
}

const EXCERPT_LENGTH = 400;

/** A matching line, or the part of a long one around its first match. */
export function createExcerpt(line: string, match: string): string {
  if (line.length <= EXCERPT_LENGTH) return line;
  const start = Math.max(0, line.indexOf(match) - EXCERPT_LENGTH / 4);
  const end = start + EXCERPT_LENGTH;
  return `${start > 0 ? "…" : ""}${line.slice(start, end).toWellFormed()}${end < line.length ? "…" : ""}`;
}
