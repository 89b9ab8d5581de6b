/** Finds a thread's summary messages in SQL, so that no reader has to load a whole thread. */
import { MIB } from "../../lib/units.ts";
import type { Message } from "../../sdk/types/messages.ts";
import type { Database } from "../database.ts";

const SUMMARY_PREFIX = '{"summary":';
const IS_SUMMARY_SQL = `substr(message, 1, ${SUMMARY_PREFIX.length}) = '${SUMMARY_PREFIX}'`;
const MAX_PAGE_BYTES = 16 * MIB;

/** The `seq` of the last summary of the thread `$1`, or 0. It scans backward, and so only the rows after that. */
export const WINDOW_START_SQL = `COALESCE((SELECT seq FROM thread_messages
  WHERE thread_id = $1 AND ${IS_SUMMARY_SQL} ORDER BY seq DESC LIMIT 1), 0)`;

/**
 * The `seq` at which the page of messages before `end` starts: 0 or a summary's, so that no call is separated from its
 * results. A page exceeds `MAX_PAGE_BYTES` only if it is a single segment.
 */
export async function findPageStart(
  db: Database,
  id: string,
  end = Number.MAX_SAFE_INTEGER,
): Promise<number> {
  const [excluded] = await db.read<{ seq: number }>(
    `SELECT seq FROM (
       SELECT seq, SUM(octet_length(message)) OVER (ORDER BY seq DESC) AS bytes
       FROM thread_messages WHERE thread_id = $1 AND seq < $2
     ) AS sizes WHERE bytes > ${MAX_PAGE_BYTES} ORDER BY seq DESC LIMIT 1`,
    [id, end],
  );
  if (!excluded) return 0;
  const summariesSql = `SELECT seq FROM thread_messages WHERE thread_id = $1 AND ${IS_SUMMARY_SQL}`;
  const [row] = await db.read<{ seq: number }>(
    `SELECT COALESCE(
       (${summariesSql} AND seq > $2 AND seq < $3 ORDER BY seq LIMIT 1),
       (${summariesSql} AND seq <= $2 ORDER BY seq DESC LIMIT 1), 0) AS seq`,
    [id, excluded.seq, end],
  );
  return row!.seq;
}

/** Makes `summary` the first key of a message that has it. */
export function serializeMessage(message: Message): string {
  return JSON.stringify({ summary: undefined, ...message });
}
