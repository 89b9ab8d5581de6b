/** What the store accepts. The sandbox checks these for a clear error, and the gateway checks them again. */
import { assertCondition } from "../../lib/errors.ts";
import { isObject } from "../../lib/json/parse.ts";
import { isWithinByteLimit, isWithinLength } from "../../lib/text/length.ts";
import {
  DEFAULT_PAGE_ITEMS,
  MAX_KEY_LENGTH,
  MAX_PAGE_ITEMS,
  MAX_TRANSACTION_KEYS,
  MAX_VALUE_BYTES,
} from "../limits.ts";
import type { ListQuery } from "./records.ts";

const MAX_SEARCH_LENGTH = 4096;

/** Whether SQLite and PostgreSQL both store `text` unchanged and sort it identically. */
function isKeyText(text: unknown): text is string {
  return typeof text === "string" && isWithinLength(text, MAX_KEY_LENGTH) && text.isWellFormed() &&
    !text.includes("\0");
}

const KEY_RULE = `text of at most ${MAX_KEY_LENGTH} characters, with no NUL or lone surrogate`;

export function validateKey(key: unknown): string {
  assertCondition(isKeyText(key) && key !== "", `A store key must be non-empty ${KEY_RULE}.`);
  return key;
}

export function validateValueSize(json: string): string {
  assertCondition(
    isWithinByteLimit(json, MAX_VALUE_BYTES),
    `A stored value must be at most ${MAX_VALUE_BYTES} bytes of JSON.`,
  );
  return json;
}

export function assertTransactionSize(readCount: number, writeCount: number): void {
  assertCondition(
    readCount <= MAX_TRANSACTION_KEYS && writeCount <= MAX_TRANSACTION_KEYS,
    `A transaction may read ${MAX_TRANSACTION_KEYS} keys and write ${MAX_TRANSACTION_KEYS}.`,
  );
}

export function parseListOptions(options: unknown = {}): ListQuery {
  assertCondition(isObject(options), "The options of list must be an object.");
  const { prefix = "", search = "", reverse = false, limit = DEFAULT_PAGE_ITEMS, cursor = null } = options;
  assertCondition(isKeyText(prefix), `A list's prefix must be ${KEY_RULE}.`);
  assertCondition(cursor === null || isKeyText(cursor), "A list's cursor must come from an earlier page.");
  assertCondition(
    typeof search === "string" && isWithinLength(search, MAX_SEARCH_LENGTH),
    `A list's search must be text of at most ${MAX_SEARCH_LENGTH} characters.`,
  );
  assertCondition(typeof reverse === "boolean", "A list's reverse must be true or false.");
  assertCondition(
    typeof limit === "number" && Number.isInteger(limit) && limit >= 1 && limit <= MAX_PAGE_ITEMS,
    `A list's limit must be an integer from 1 to ${MAX_PAGE_ITEMS}.`,
  );
  return { prefix, search, reverse, limit, cursor: cursor || null };
}
