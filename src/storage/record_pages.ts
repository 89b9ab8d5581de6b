/** `store.list`: walks one scope's index in batches of bounded size. */
import { MIB } from "../lib/units.ts";
import { MAX_KEY_LENGTH, MAX_PAGE_BYTES } from "../protocol/limits.ts";
import {
  compareKeys,
  createSearchPredicate,
  type ListQuery,
  type StoredPage,
} from "../protocol/store/records.ts";
import type { Database } from "./database.ts";
import type { RecordScope } from "./records.ts";

/** A batch ends with the row that exceeds this size. */
const BATCH_BYTES = MIB;
const MAX_BATCH_ROWS = 500;
const LAST_CODE_POINT = "\u{10ffff}";

/**
 * Keys from `$3` to `$4` except the cursor `$5`, and at most `$6` of them. The inner query finds where the batch
 * ends from sizes alone, so no value beyond it is loaded.
 */
function buildBatchSql(order: "ASC" | "DESC"): string {
  const scope = "FROM store_records WHERE plugin = $1 AND owner = $2 AND key IS DISTINCT FROM $5";
  const end = `(SELECT ${order === "ASC" ? "MAX" : "MIN"}(key) FROM (
    SELECT key, SUM(bytes) OVER (ORDER BY key ${order} ROWS UNBOUNDED PRECEDING) - bytes AS earlier
    FROM (SELECT key, bytes ${scope} AND key BETWEEN $3 AND $4 ORDER BY key ${order} LIMIT $6) AS sizes
  ) AS sums WHERE earlier <= ${BATCH_BYTES})`;
  const range = order === "ASC" ? `$3 AND ${end}` : `${end} AND $4`;
  return `SELECT key, bytes, json ${scope} AND key BETWEEN ${range} ORDER BY key ${order}`;
}

const ASCENDING_BATCH = buildBatchSql("ASC");
const DESCENDING_BATCH = buildBatchSql("DESC");
const SCOPE_VERSION = "SELECT version FROM store_scopes WHERE plugin = $1 AND owner = $2";

/** The lowest and highest keys that can have the prefix and come after the cursor. */
function getKeyRange({ prefix, reverse }: ListQuery, cursor: string | null): [string, string] {
  const highest = prefix + LAST_CODE_POINT.repeat(MAX_KEY_LENGTH);
  if (cursor === null) return [prefix, highest];
  if (reverse) return [prefix, compareKeys(cursor, highest) < 0 ? cursor : highest];
  return [compareKeys(cursor, prefix) > 0 ? cursor : prefix, highest];
}

export async function listRecords(db: Database, scope: RecordScope, query: ListQuery): Promise<StoredPage> {
  const scopeParams = [scope.plugin, scope.owner];
  const version = (await db.readOne<{ version: number }>(SCOPE_VERSION, scopeParams))?.version ?? 0;
  const matches = createSearchPredicate(query.search);
  const items: StoredPage["items"] = [];
  let pageBytes = 0;
  let cursor = query.cursor;

  // One row more than the page tells whether another page follows. A search grows `batchSize`, and goes on as a scan.
  for (let batchSize = query.limit + 1;; batchSize = Math.min(batchSize * 4, MAX_BATCH_ROWS)) {
    const rows = await (batchSize > query.limit + 1 ? db.scan : db.read)<
      { key: string; bytes: number; json: string }
    >(
      query.reverse ? DESCENDING_BATCH : ASCENDING_BATCH,
      [...scopeParams, ...getKeyRange(query, cursor), cursor, batchSize],
    );
    let batchBytes = 0;
    for (const { key, bytes, json } of rows) {
      batchBytes += bytes;
      cursor = key;
      if (!matches(json)) continue;
      pageBytes += bytes;
      if (items.length === query.limit || (items.length > 0 && pageBytes > MAX_PAGE_BYTES)) {
        return { items, cursor: items.at(-1)!.key, version };
      }
      items.push({ key, json });
    }
    if (rows.length < batchSize && batchBytes <= BATCH_BYTES) return { items, cursor: null, version };
  }
}
