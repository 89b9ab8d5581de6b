/** A replica that dies in mid-answer leaves the text so far in `threads.partial`. */
import type { AiMessage } from "../../sdk/types/messages.ts";
import type { Database } from "../database.ts";
import { insertMessages } from "./message_writes.ts";
import { countMessages, isLeased, type StoredThread } from "./threads.ts";

/** The answer that an interrupted run had streamed and not stored. */
export async function findInterruptedAnswer(
  db: Database,
  thread: StoredThread,
): Promise<AiMessage | undefined> {
  if (!thread.partial || isLeased(thread) || thread.paused || thread.result) return;
  const { message_id: id, text } = thread.partial;
  // Another request may have stored it since `thread` was read.
  const [stored] = await db.read(
    "SELECT seq FROM thread_message_index WHERE thread_id = $1 AND message_id = $2",
    [
      thread.id,
      id,
    ],
  );
  return stored ? undefined : { id, type: "ai", content: text, incomplete: true };
}

/** Appends the interrupted answer, if there is one, to the stored messages. Has no effect if the thread has changed. */
export async function storeInterruptedAnswer(db: Database, thread: StoredThread): Promise<void> {
  const message = await findInterruptedAnswer(db, thread);
  if (!message) return;
  const { statements, byteCount } = insertMessages(thread.id, await countMessages(db, thread.id), [{
    message,
  }]);
  await db.write([{
    sql: `UPDATE threads SET partial = NULL, lease = NULL, message_bytes = message_bytes + $4
          WHERE id = $1 AND run_id = $2 AND lease_until = $3 AND partial IS NOT NULL RETURNING id`,
    params: [thread.id, thread.runId, thread.leaseUntil, byteCount],
    guard: true,
  }, ...statements]);
}
