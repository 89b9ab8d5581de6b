/**
 * A row of `events` holds the events of one batch that differ only in their time and request id. Under load a call
 * therefore adds a few bytes to a row, and no index entry.
 */
import { truncateCodePoints } from "../../lib/text/length.ts";
import type { NewEvent } from "../../protocol/events.ts";
import type { Database, SqlValue, Statement } from "../database.ts";
import { buildMultiRowStatements } from "../multi_row.ts";

/** The events of one row are less than this far apart. */
export const MAX_ROW_SPAN_MS = 1000;
export const MAX_ROW_EVENTS = 100;
const MAX_TEXT_LENGTH = 200;

/** Occurrences of `event`, oldest first. `times` and `requestIds` have the same length. */
export interface EventGroup {
  event: NewEvent;
  times: number[];
  requestIds: (string | null)[];
}

/** The JSON in `events.occurrences`. Each offset is the number of milliseconds before `events.time`. */
export type Occurrences = [offsetsMs: number[], requestIds: (string | null)[]];

interface EventStatement extends Statement {
  event: NewEvent;
}

function toStoredText(text: string | undefined): string | null {
  if (text === undefined) return null;
  return truncateCodePoints(text, MAX_TEXT_LENGTH).toWellFormed().replaceAll("\0", "\uFFFD");
}

/** Orders the rows of one millisecond: 36 bits of the monotonic clock in microseconds, then 16 random bits. */
function createRowId(): number {
  return Math.floor(performance.now() * 1000) % 2 ** 36 * 2 ** 16 + Math.floor(Math.random() * 2 ** 16);
}

function toRowValues({ event, times, requestIds }: EventGroup, rowId: number): SqlValue[] {
  const time = times.at(-1)!;
  const { type, userId, plugin, target, outcome = "ok", detail, via } = event;
  const occurrences: Occurrences = [times.map((each) => time - each), requestIds];
  const texts = [type, userId || undefined, plugin, target, outcome, detail, via].map(toStoredText);
  return [time, rowId, ...texts, JSON.stringify(occurrences)];
}

/** A user who has been removed since the event is recorded by their id. */
const buildInsertSql = (values: string) =>
  `INSERT INTO events (time, id, type, username, username_key, plugin, target, outcome, detail, via, occurrences)
  SELECT column1, column2, column3, COALESCE(users.username, column4), COALESCE(users.username_key, column4),
    column5, column6, column7, column8, column9, column10
  FROM (${values}) AS batch LEFT JOIN users ON users.id = column4 WHERE TRUE`;

/** The first statement is a guard that fails if they have been committed before, so a retry stores nothing twice. */
export function buildGroupInserts(groups: EventGroup[]): Statement[] {
  const firstRowId = createRowId();
  const rows = groups.map((group, index) => toRowValues(group, firstRowId + index));
  return buildMultiRowStatements(rows, buildInsertSql).map((statement, index) =>
    index > 0
      ? statement
      : { ...statement, sql: `${statement.sql} ON CONFLICT DO NOTHING RETURNING id`, guard: true }
  );
}

/**
 * Stores `event` in the transaction of the change that it describes. The statement reads the actor's username, so it
 * must follow one that creates the actor and precede one that removes them.
 */
export function buildEventInsert(event: NewEvent): Statement {
  const group = { event, times: [Date.now()], requestIds: [event.requestId ?? null] };
  const [statement] = buildMultiRowStatements([toRowValues(group, createRowId())], buildInsertSql);
  return { ...statement!, event } satisfies EventStatement as Statement;
}

/** Wraps `db`, and calls `onCommit` for each statement from `buildEventInsert` that a write commits. */
export function observeCommittedEvents<Wrapped extends Database>(
  db: Wrapped,
  onCommit: (event: NewEvent) => void,
): Wrapped {
  const isEventStatement = (statement: Statement): statement is EventStatement => "event" in statement;
  return {
    ...db,
    write(statements) {
      if (!statements.some(isEventStatement)) return db.write(statements);
      return db.write(statements).then((result) => {
        if (result.ok) statements.filter(isEventStatement).forEach(({ event }) => onCommit(event));
        return result;
      });
    },
  };
}
