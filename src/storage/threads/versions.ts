/**
 * The turns that an edit or a retry replaced. A version is a user's message and everything after it. Versions with one
 * `parent_id` are alternatives, numbered from 1; the turn that is in the thread has the lowest unused number.
 */
import type { Message } from "../../sdk/types/messages.ts";
import type { Database, Statement } from "../database.ts";
import { INDEX_COLUMNS, type UserTurn } from "./message_index.ts";
import { parseMessageRows } from "./message_rows.ts";
import { ARCHIVE_RESULT_SQL } from "./run_results.ts";
import { countMessages, isLeased, type StoredThread } from "./threads.ts";

export interface StoredVersion {
  id: string;
  parent_id: string;
  number: number;
  created_at: number;
}

const CURRENT_NUMBER_SQL = `SELECT MIN(candidate) FROM (
    SELECT 1 AS candidate UNION SELECT number + 1 FROM thread_versions WHERE thread_id = $1 AND parent_id = $2
  ) AS candidates
  WHERE candidate NOT IN (SELECT number FROM thread_versions WHERE thread_id = $1 AND parent_id = $2)`;

/** Moves `turn` and all later messages into a new version. They still count in `message_bytes`. */
export function archiveTurn(threadId: string, { seq, parentId }: UserTurn): Statement[] {
  const versionId = crypto.randomUUID();
  return [{
    sql: `INSERT INTO thread_versions (thread_id, parent_id, id, created_at, number)
          VALUES ($1, $2, $3, $4, (${CURRENT_NUMBER_SQL}))`,
    params: [threadId, parentId, versionId, Date.now()],
  }, {
    sql: `INSERT INTO thread_version_messages (version_id, seq, message, reasoning, ${INDEX_COLUMNS})
          SELECT $3, seq - $2, message, reasoning, ${INDEX_COLUMNS}
          FROM thread_messages LEFT JOIN thread_message_index USING (thread_id, seq)
          WHERE thread_id = $1 AND seq >= $2`,
    params: [threadId, seq, versionId],
  }, {
    sql: "DELETE FROM thread_messages WHERE thread_id = $1 AND seq >= $2",
    params: [threadId, seq],
  }, {
    sql: "UPDATE threads SET rewrites = rewrites + 1 WHERE id = $1",
    params: [threadId],
  }];
}

/** Oldest first. */
export function listVersions(db: Database, threadId: string): Promise<StoredVersion[]> {
  return db.read<StoredVersion>(
    "SELECT id, parent_id, number, created_at FROM thread_versions WHERE thread_id = $1 ORDER BY created_at, id",
    [threadId],
  );
}

export function findVersion(db: Database, threadId: string, versionId: string) {
  return db.readOne<StoredVersion>(
    "SELECT id, parent_id, number, created_at FROM thread_versions WHERE thread_id = $1 AND id = $2",
    [threadId, versionId],
  );
}

export async function readVersionMessages(
  db: Database,
  versionId: string,
  from: number,
  end: number,
): Promise<Message[]> {
  return parseMessageRows(
    await db.read(
      "SELECT message FROM thread_version_messages WHERE version_id = $1 AND seq >= $2 AND seq < $3 ORDER BY seq",
      [versionId, from, end],
    ),
  );
}

/** The `seq` of the user's first message after `parentId`: `null` if there is none, `undefined` without the parent. */
async function findTurnAfter(db: Database, threadId: string, parentId: string) {
  const [parent] = parentId === "" ? [{ seq: -1 }] : await db.read<{ seq: number }>(
    "SELECT seq FROM thread_message_index WHERE thread_id = $1 AND message_id = $2",
    [threadId, parentId],
  );
  if (!parent) return;
  const [turn] = await db.read<{ seq: number | null }>(
    "SELECT MIN(seq) AS seq FROM thread_message_index WHERE thread_id = $1 AND seq > $2 AND type = 'human'",
    [threadId, parent.seq],
  );
  return turn!.seq;
}

/** Swaps `version` with the turn that is in the thread. `derivedTitle` replaces the thread's, if it is set. */
export async function restoreVersion(
  db: Database,
  thread: StoredThread,
  version: StoredVersion,
  derivedTitle: string | undefined,
): Promise<"restored" | "no_parent" | "changed"> {
  if (isLeased(thread)) return "changed";
  const turnSeq = await findTurnAfter(db, thread.id, version.parent_id);
  if (turnSeq === undefined) return "no_parent";
  const params = [thread.id, turnSeq ?? await countMessages(db, thread.id), version.id];
  const { ok } = await db.write([
    {
      sql:
        `UPDATE threads SET ${ARCHIVE_RESULT_SQL}, run_id = NULL, lease = NULL, lease_until = 0, partial = NULL,
            rewrites = rewrites + 1, derived_title = COALESCE($5, derived_title)
            WHERE id = $1 AND COALESCE(run_id, '') = $2 AND rewrites = $3 AND lease_until <= $4 AND pause IS NULL RETURNING id`,
      params: [
        thread.id,
        thread.runId ?? "",
        thread.rewrites,
        Date.now(),
        derivedTitle === undefined ? null : JSON.stringify(derivedTitle),
      ],
      guard: true,
    },
    ...turnSeq === null ? [] : archiveTurn(thread.id, { seq: turnSeq, parentId: version.parent_id }),
    {
      sql: `INSERT INTO thread_messages (thread_id, seq, message, reasoning)
            SELECT $1, seq + $2, message, reasoning FROM thread_version_messages WHERE version_id = $3`,
      params,
    },
    {
      sql: `INSERT INTO thread_message_index (thread_id, seq, ${INDEX_COLUMNS})
            SELECT $1, seq + $2, ${INDEX_COLUMNS} FROM thread_version_messages
            WHERE version_id = $3 AND message_id IS NOT NULL`,
      params,
    },
    { sql: "DELETE FROM thread_versions WHERE id = $1 RETURNING id", params: [version.id], guard: true },
  ]);
  return ok ? "restored" : "changed";
}
