/** The rules for virtual files that the file tools and the SDK's backends share. */
import { isWithinByteLimit } from "../lib/text/length.ts";
import { createSubstringMatcher } from "../lib/text/search.ts";
import { MIB } from "../lib/units.ts";
import { PublicError } from "../sdk/errors.ts";
import type { FileEntry } from "../sdk/types/backend.ts";

/** The largest file that a tool may write. Typical text of this size fits an IPC frame after JSON escaping. */
export const MAX_FILE_BYTES = 4 * MIB;

export const createFileTooLargeError = () =>
  new PublicError(`A file may hold at most ${MAX_FILE_BYTES / MIB} MiB.`);

/** Returns the prefix of the paths inside `directory`. */
export const ensureTrailingSlash = (directory: string) =>
  directory.endsWith("/") ? directory : `${directory}/`;

/** The direct children of `directory`. A deeper entry is reported as its ancestor in `directory`. */
export function listDirectChildren(directory: string, entries: Iterable<FileEntry>): FileEntry[] {
  const start = ensureTrailingSlash(directory);
  const children = new Map<string, FileEntry>();
  for (const entry of entries) {
    if (!entry.path.startsWith(start) || entry.path === start) continue;
    const slash = entry.path.indexOf("/", start.length);
    const child = slash === -1 ? entry : { path: entry.path.slice(0, slash), isDir: true };
    children.set(child.isDir ? ensureTrailingSlash(child.path) : child.path, child);
  }
  return [...children.values()];
}

/** The offsets of `needle` in `text`, including overlapping occurrences. */
function findOccurrences(needle: string, text: string): number[] {
  const advanceMatcher = createSubstringMatcher(needle);
  const offsets: number[] = [];
  for (let end = 0, matched = 0; end < text.length; end++) {
    matched = advanceMatcher(matched, text.charCodeAt(end));
    if (matched === needle.length) offsets.push(end + 1 - matched);
  }
  return offsets;
}

/** Replaces the literal `oldString`, which must not be empty. `text` is nullish if the file does not exist. */
export function replaceText(
  text: string | null | undefined,
  oldString: string,
  newString: string,
  replaceAll: boolean,
): { edited: string; count: number } {
  if (typeof text !== "string") throw new PublicError("File not found.");
  // `read_file` omits line terminators, so in a CRLF file the model's line feeds are treated as CRLF.
  if (text.includes("\r\n") && !/(?<!\r)\n/.test(text)) {
    oldString = oldString.replace(/\r?\n/g, "\r\n");
    newString = newString.replace(/\r?\n/g, "\r\n");
  }
  const offsets = findOccurrences(oldString, text);
  if (offsets.length > 1 && !replaceAll) {
    throw new PublicError(
      `old_string occurs ${offsets.length} times. Include more text, or set replace_all.`,
    );
  }
  const segments: string[] = [];
  let segmentStart = 0;
  for (const offset of offsets) {
    if (offset < segmentStart) continue;
    segments.push(text.slice(segmentStart, offset));
    segmentStart = offset + oldString.length;
  }
  const count = segments.length;
  if (count * newString.length > MAX_FILE_BYTES) throw createFileTooLargeError();
  const edited = segments.concat(text.slice(segmentStart)).join(newString);
  if (!isWithinByteLimit(edited, MAX_FILE_BYTES)) throw createFileTooLargeError();
  return { edited, count };
}
