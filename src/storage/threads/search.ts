/** Lists and searches one user's threads. */
import { createSnippet } from "../../lib/text/search_folding.ts";
import type { Database, SqlValue } from "../database.ts";
import { parseMessageRows } from "./message_rows.ts";
import { METADATA_COLUMNS, type MetadataRow, type ThreadMetadata, toThreadMetadata } from "./threads.ts";

/** Concurrent searches alternate after this many threads. */
const SCAN_STEP_THREADS = 250;

/** A thread's position in its owner's list. */
type Position = Pick<ThreadMetadata, "updatedAt" | "id">;

export interface ThreadFilter {
  /** From `parseSearchTerms`. Each must occur in the thread's title or in one of its messages. */
  terms?: string[];
  /** Bounds on `updatedAt`: `since` is inclusive, and `until` exclusive. */
  since?: number;
  until?: number;
  /** The last thread of the previous page. */
  after?: Position;
}

const toLikePattern = (term: string) => `%${term.replace(/[!%_]/g, "!$&")}%`;

/** A scalar subquery, because PostgreSQL may turn `EXISTS` into a scan of every user's messages. */
const getMatchSql = (threadId: string, pattern: string) =>
  `(SELECT seq FROM thread_message_index
    WHERE thread_id = ${threadId} AND search_text LIKE ${pattern} ESCAPE '!' ORDER BY seq LIMIT 1)`;

/** The owner's threads from the position `$4, $5` to before `$2, $3`, most recently used first. */
const RANGE_SQL = "owner = $1 AND (updated_at, id) < ($2, $3) AND (updated_at, id) >= ($4, $5)";
const ORDER_SQL = "ORDER BY updated_at DESC, id DESC";

function buildListQuery(owner: string, oldest: Position, end: Position, limit: number, terms: string[]) {
  const params: SqlValue[] = [owner, end.updatedAt, end.id, oldest.updatedAt, oldest.id, limit];
  const conditions = terms.map((term) => {
    const pattern = `$${params.push(toLikePattern(term))}`;
    const matchSql = getMatchSql("threads.id", pattern);
    return `AND (search_title LIKE ${pattern} ESCAPE '!' OR ${matchSql} IS NOT NULL)`;
  });
  const filterSql = `${RANGE_SQL} ${conditions.join(" ")}`;
  return [
    `SELECT ${METADATA_COLUMNS} FROM threads WHERE ${filterSql} ${ORDER_SQL} LIMIT $6`,
    params,
  ] as const;
}

/** The oldest of the `SCAN_STEP_THREADS` threads before `end`, or `undefined` if the range has fewer. */
function findStepBoundary(db: Database, owner: string, oldest: Position, end: Position) {
  return db.readOne<Position>(
    `SELECT updated_at AS "updatedAt", id FROM threads WHERE ${RANGE_SQL}
     ${ORDER_SQL} LIMIT 1 OFFSET ${SCAN_STEP_THREADS - 1}`,
    [owner, end.updatedAt, end.id, oldest.updatedAt, oldest.id],
  );
}

/**
 * Most recently used first. A search scans threads in that order until it has `limit` matches, or until `signal`
 * aborts, which leaves the result incomplete.
 */
export async function listThreads(
  db: Database,
  owner: string,
  limit: number,
  { terms = [], since = 0, until = Number.MAX_SAFE_INTEGER, after }: ThreadFilter = {},
  signal?: AbortSignal,
): Promise<ThreadMetadata[]> {
  const oldest = { updatedAt: since, id: "" };
  let end: Position | undefined = after && after.updatedAt < until ? after : { updatedAt: until, id: "" };
  if (terms.length === 0) {
    return (await db.read<MetadataRow>(...buildListQuery(owner, oldest, end, limit, []))).map(
      toThreadMetadata,
    );
  }
  const rows: MetadataRow[] = [];
  while (end && rows.length < limit && !signal?.aborted) {
    const boundary: Position | undefined = await findStepBoundary(db, owner, oldest, end);
    const query = buildListQuery(owner, boundary ?? oldest, end, limit - rows.length, terms);
    rows.push(...await db.scan<MetadataRow>(...query));
    end = boundary;
  }
  return rows.map(toThreadMetadata);
}

/** The first message of the thread that contains `term`, if any. */
export async function findMatch(db: Database, threadId: string, term: string) {
  const [message] = parseMessageRows(
    await db.scan(
      `SELECT message FROM thread_messages WHERE thread_id = $1 AND seq = ${getMatchSql("$1", "$2")}`,
      [
        threadId,
        toLikePattern(term),
      ],
    ),
  );
  return message && { message_id: message.id, snippet: createSnippet(message.content, term) };
}
