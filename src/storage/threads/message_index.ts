/** The `thread_message_index` table: the IDs and the searchable text of the turns that people see. */
import { foldForSearch } from "../../lib/text/search_folding.ts";
import type { Message } from "../../sdk/types/messages.ts";
import type { Database, SqlValue } from "../database.ts";
import type { Session } from "../driver.ts";
import { buildMultiRowStatements } from "../multi_row.ts";
import { parseMessageRows } from "./message_rows.ts";

export const INDEX_COLUMNS = "message_id, type, search_text";
/** Small, because one row may contain megabytes. */
const BACKFILL_BATCH_ROWS = 200;

/** A user's message, and the ID of the indexed message before it: empty if there is none. */
export interface UserTurn {
  seq: number;
  parentId: string;
}

/** The values of `INDEX_COLUMNS`, or `undefined` if `message` is not indexed. */
export function toIndexValues(message: Message): SqlValue[] | undefined {
  if (message.hidden || message.type === "tool" || message.type === "ai" && message.content === "") return;
  const paths = message.type === "human" ? message.attachments?.map(({ path }) => path) ?? [] : [];
  return [message.id, message.type, foldForSearch([message.content, ...paths].join("\n"))];
}

/** The user's message with the ID `messageId`, or without it their last one. */
export async function findUserTurn(db: Database, threadId: string, messageId?: string) {
  const [turn] = await db.read<UserTurn>(
    `SELECT seq, COALESCE((SELECT message_id FROM thread_message_index
       WHERE thread_id = $1 AND seq < turn.seq ORDER BY seq DESC LIMIT 1), '') AS "parentId"
     FROM thread_message_index AS turn
     WHERE thread_id = $1 AND type = 'human' AND message_id = COALESCE($2, message_id) ORDER BY seq DESC LIMIT 1`,
    [threadId, messageId ?? null],
  );
  return turn;
}

/** Indexes the messages and titles of a database from before schema version 4. */
export async function buildSearchIndex(session: Session): Promise<void> {
  for (let after: SqlValue[] = ["", 0];;) {
    const rows = await session.query(
      `SELECT thread_id, seq, message FROM thread_messages WHERE (thread_id, seq) > ($1, $2)
       ORDER BY thread_id, seq LIMIT ${BACKFILL_BATCH_ROWS}`,
      after,
    );
    if (rows.length === 0) break;
    const tuples = parseMessageRows(rows).flatMap((message, index) => {
      const values = toIndexValues(message);
      after = [rows[index]!.thread_id!, rows[index]!.seq!];
      return values ? [[...after, ...values]] : [];
    });
    const statements = buildMultiRowStatements(
      tuples,
      (values) => `INSERT INTO thread_message_index (thread_id, seq, ${INDEX_COLUMNS}) ${values}`,
    );
    for (const { sql, params } of statements) await session.query(sql, params);
  }
  const renamed = await session.query<{ id: string; given_title: string }>(
    "SELECT id, given_title FROM threads WHERE given_title IS NOT NULL",
  );
  for (const { id, given_title } of renamed) {
    const searchTitle = foldForSearch(JSON.parse(given_title));
    await session.query("UPDATE threads SET search_title = $2 WHERE id = $1", [id, searchTitle]);
  }
}
