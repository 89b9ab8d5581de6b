/** The layer under `Store`: versioned JSON text. The databases and the test host implement it. */
import { foldCase } from "../../lib/text/case.ts";
import { truncateCodePoints } from "../../lib/text/length.ts";
import { createSubstringMatcher } from "../../lib/text/search.ts";

/** `ListOptions` after validation. `cursor` is the last key of the previous page. */
export interface ListQuery {
  prefix: string;
  search: string;
  reverse: boolean;
  limit: number;
  cursor: string | null;
}

export interface StoredValue {
  json: string;
  /** Above zero, and never used again for this key. An absent key counts as version 0. */
  version: number;
}

export interface StoredPage {
  items: { key: string; json: string }[];
  cursor: string | null;
  /** The whole scope's version, no later than the items. Every write to the scope changes it. */
  version: number;
}

export interface Commit {
  /** Each key must still have this version. */
  reads: [key: string, version: number][];
  /** The scope must still have this version; set when the transaction listed. */
  listed: number | null;
  /** Distinct keys; `null` deletes. With none, the commit only checks `reads` and `listed`. */
  writes: [key: string, json: string | null][];
}

export type CommitResult = "committed" | "conflict" | "full";

/** One plugin's records for one owner. */
export interface RecordStore {
  get(key: string): Promise<StoredValue | undefined>;
  list(query: ListQuery): Promise<StoredPage>;
  commit(commit: Commit): Promise<CommitResult>;
}

/** Orders keys by code point, which is the order of their UTF-8 bytes. */
export function compareKeys(a: string, b: string): number {
  for (let index = 0; index < a.length && index < b.length; index++) {
    if (a[index] !== b[index]) return a.codePointAt(index)! - b.codePointAt(index)!;
  }
  return a.length - b.length;
}

const ESCAPED_CODE_UNITS: Record<string, number> = { b: 8, t: 9, n: 10, f: 12, r: 13 };
/** `includes` is fast for a needle this short. For a long one it can take the product of both lengths. */
const PREFILTER_LENGTH = 32;

/**
 * Returns the predicate of `list({ search })`, over a value's compact JSON. It runs in the gateway on text that a
 * plugin chose, so it reads the text in linear time and does not parse it.
 */
export function createSearchPredicate(search: string): (json: string) => boolean {
  if (search === "") return () => true;
  const needle = foldCase(search);
  const prefilter = JSON.stringify(truncateCodePoints(needle, PREFILTER_LENGTH)).slice(1, -1);
  const advanceMatch = createSubstringMatcher(needle);
  return (json) => {
    const text = foldCase(json);
    if (!text.includes(prefilter)) return false;
    for (let index = text.indexOf('"'); index >= 0; index = text.indexOf('"', index + 1)) {
      let matchedLength = 0;
      while (++index < text.length && text[index] !== '"') {
        let unit = text.charCodeAt(index);
        if (text[index] === "\\") {
          const letter = text.charAt(++index);
          unit = letter === "u"
            ? parseInt(text.slice(index + 1, index + 5), 16)
            : ESCAPED_CODE_UNITS[letter] ?? letter.charCodeAt(0);
          if (letter === "u") index += 4;
        }
        if (matchedLength < needle.length) matchedLength = advanceMatch(matchedLength, unit);
      }
      // A string that a colon follows is a key.
      if (matchedLength === needle.length && text[index + 1] !== ":") return true;
    }
    return false;
  };
}
