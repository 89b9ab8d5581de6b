/** Matching that ignores case, width and optional marks, in any script. It needs no word boundaries. */
import { foldCase } from "./case.ts";

/** Latin, Greek and Cyrillic accents, Hebrew points, Arabic vowel marks and tatweel, and invisible characters. */
const OPTIONAL_MARKS =
  /[\u0300-\u036f]|[\u0591-\u05bd]|[\u05c1\u05c2]|\u0640|[\u064b-\u065f]|\u0670|\p{Default_Ignorable_Code_Point}/gu;
const SNIPPET_LENGTH = 160;
const SNIPPET_PREFIX_LENGTH = 30;

/** The result is well-formed and has no NUL. It is stored in the search index, so a change needs a migration. */
export function foldForSearch(text: string): string {
  return foldCase(text.toWellFormed().normalize("NFKD")).replace(OPTIONAL_MARKS, "")
    .replaceAll("ß", "ss").replaceAll("ı", "i").replaceAll("\0", " ").normalize();
}

/** The distinct words of `query`, folded. */
export function parseSearchTerms(query: string): string[] {
  return [...new Set(foldForSearch(query).split(/\s+/))].filter(Boolean);
}

/** One line of `text` around the first occurrence of the folded `term`. */
export function createSnippet(text: string, term: string): string {
  let foldedOffset = foldForSearch(text).indexOf(term);
  // Folding changes lengths, so the index in `text` is found by bisection. `foldedOffset` counts from `low`.
  let [low, high] = [0, text.length];
  while (high - low > 1) {
    const middle = (low + high) >>> 1;
    const foldedLength = foldForSearch(text.slice(low, middle)).length;
    if (foldedLength <= foldedOffset) [low, foldedOffset] = [middle, foldedOffset - foldedLength];
    else high = middle;
  }
  const start = Math.max(low - SNIPPET_PREFIX_LENGTH, 0);
  const end = start + SNIPPET_LENGTH;
  const line = text.slice(start, end).replace(/\p{Cs}/gu, "").replace(/\s+/g, " ").trim();
  return `${start > 0 ? "…" : ""}${line}${end < text.length ? "…" : ""}`;
}
