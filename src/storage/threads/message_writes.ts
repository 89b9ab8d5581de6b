/** The statements that change a thread's messages. They keep its search index and `message_bytes` current. */
import { getByteLength } from "../../lib/text/length.ts";
import type { Message } from "../../sdk/types/messages.ts";
import type { Statement } from "../database.ts";
import { INDEX_COLUMNS, toIndexValues } from "./message_index.ts";
import { serializeMessage } from "./summaries.ts";

export const MESSAGE_BYTES_SQL =
  "COALESCE(SUM(octet_length(message) + COALESCE(octet_length(reasoning), 0)), 0)";

/** A message, and the reasoning that must be sent back to the provider with it. Stored as JSON in a pause. */
export interface MessageEntry {
  message: Message;
  reasoning?: unknown;
}

/** Inserts `entries` from the index `from`. The caller adds `byteCount` to `message_bytes`. */
export function insertMessages(threadId: string, from: number, entries: MessageEntry[]) {
  const statements: Statement[] = [];
  let byteCount = 0;
  entries.forEach(({ message, reasoning }, index) => {
    const messageJson = serializeMessage(message);
    const reasoningJson = reasoning === undefined || reasoning === null ? null : JSON.stringify(reasoning);
    byteCount += getByteLength(messageJson) + getByteLength(reasoningJson ?? "");
    statements.push({
      sql: "INSERT INTO thread_messages (thread_id, seq, message, reasoning) VALUES ($1, $2, $3, $4)",
      params: [threadId, from + index, messageJson, reasoningJson],
    });
    const indexValues = toIndexValues(message);
    if (!indexValues) return;
    statements.push({
      sql: `INSERT INTO thread_message_index (thread_id, seq, ${INDEX_COLUMNS}) VALUES ($1, $2, $3, $4, $5)`,
      params: [threadId, from + index, ...indexValues],
    });
  });
  return { statements, byteCount };
}

/** Deletes the messages from the index `from` on. */
export function deleteMessages(threadId: string, from: number): Statement[] {
  const rowsSql = "FROM thread_messages WHERE thread_id = $1 AND seq >= $2";
  return [
    `UPDATE threads SET rewrites = rewrites + 1,
     message_bytes = message_bytes - (SELECT ${MESSAGE_BYTES_SQL} ${rowsSql}) WHERE id = $1`,
    `DELETE ${rowsSql}`,
  ].map((sql) => ({ sql, params: [threadId, from] }));
}
