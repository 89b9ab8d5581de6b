import { normalizeUsername } from "../../protocol/http/account_rules.ts";
import type { EventPage, EventQuery, StoredEvent } from "../../protocol/http/events.ts";
import type { Database, Statement } from "../database.ts";
import { MAX_ROW_SPAN_MS, type Occurrences } from "./insert_events.ts";

const ROWS_PER_READ = 200;

interface EventRow extends Omit<StoredEvent, "time" | "user" | "request_id"> {
  /** The time of the row's newest event. */
  time: number;
  id: number;
  username: string | null;
  occurrences: string;
}

/** The sort key of an event. */
type Position = [time: number, rowId: number, index: number];

interface Occurrence {
  position: Position;
  row: EventRow;
  requestId: string | null;
}

const comparePositions = (a: Position, b: Position) => a[0] - b[0] || a[1] - b[1] || a[2] - b[2];

/**
 * Selects the rows before `[time, id]` that match the filters, newest first. It reads one range of the index that has
 * exactly those filters, and compares them afterwards. Given the equalities, PostgreSQL would scan the whole table by
 * time for a frequent value, even one that has no recent row. The caller applies `since`.
 */
export function buildRowSelect(
  { user, type, plugin }: EventQuery,
  time: number,
  id: number,
): Statement {
  // In the order of the indexes' columns.
  const filters = Object.entries({ plugin, username_key: user && normalizeUsername(user), type })
    .filter((entry): entry is [string, string] => entry[1] !== undefined);
  const indexKey = [...filters, ["time", time], ["id", id]] as const;
  const columns = indexKey.map(([column]) => column);
  const placeholders = columns.map((_, index) => `$${index + 1}`);
  const conditions = filters.map(([column], index) => `${column} = ${placeholders[index]}`);
  return {
    sql: `SELECT * FROM (
        SELECT * FROM events WHERE (${columns}) < (${placeholders})
        ORDER BY ${columns.map((column) => `${column} DESC`)} LIMIT ${ROWS_PER_READ}
      ) AS index_range WHERE ${conditions.join(" AND ") || "TRUE"} ORDER BY time DESC, id DESC`,
    params: indexKey.map(([, value]) => value),
  };
}

function expandRow(row: EventRow): Occurrence[] {
  const [offsetsMs, requestIds]: Occurrences = JSON.parse(row.occurrences);
  return offsetsMs.map((offsetMs, index) => ({
    position: [row.time - offsetMs, row.id, index],
    row,
    requestId: requestIds[index] ?? null,
  }));
}

function toStoredEvent({ position, row, requestId }: Occurrence): StoredEvent {
  const { type, username: user, plugin, target, outcome, detail, via } = row;
  const time = new Date(position[0]).toISOString();
  return { time, type, user, plugin, target, outcome, detail, via, request_id: requestId };
}

/** Rows overlap in time, so this merges their events until no unread row can have one that belongs on the page. */
export async function listEvents(db: Database, query: EventQuery): Promise<EventPage> {
  const { since = 0, until = Number.MAX_SAFE_INTEGER - MAX_ROW_SPAN_MS, cursor, limit } = query;
  const cursorPosition = cursor?.split("-").map(Number) as Position | undefined;
  const end: Position = cursorPosition && cursorPosition[0] < until ? cursorPosition : [until, 0, 0];
  const isInRange = ({ position }: Occurrence) => position[0] >= since && comparePositions(position, end) < 0;
  /** Has one more than `limit` if there is a next page. */
  let newest: Occurrence[] = [];
  let lastRow = { time: end[0] + MAX_ROW_SPAN_MS, id: 0 };
  while (true) {
    const { sql, params } = buildRowSelect(query, lastRow.time, lastRow.id);
    const rows = await db.scan<EventRow>(sql, params);
    newest = [...newest, ...rows.flatMap(expandRow).filter(isInRange)]
      .sort((a, b) => comparePositions(b.position, a.position)).slice(0, limit + 1);
    if (rows.length < ROWS_PER_READ || rows.at(-1)!.time < since) break;
    lastRow = rows.at(-1)!;
    const boundary = newest[limit]?.position;
    if (boundary && comparePositions([lastRow.time, lastRow.id, 0], boundary) <= 0) break;
  }
  return {
    items: newest.slice(0, limit).map(toStoredEvent),
    cursor: newest.length > limit ? newest[limit - 1]!.position.join("-") : null,
  };
}
