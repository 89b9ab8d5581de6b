/** `limits.user_storage_mb`: the total size of one user's messages and thread files. */
import type { Database, Statement } from "../database.ts";

const USED_BYTES_SQL = `SELECT COALESCE(SUM(message_bytes + file_bytes), 0) AS bytes FROM threads
  WHERE owner = (SELECT owner FROM threads WHERE id = $1)`;

/** The storage that the owner of the thread `threadId` uses. */
export async function getOwnerStorageBytes(db: Database, threadId: string): Promise<number> {
  const [row] = await db.read<{ bytes: number }>(USED_BYTES_SQL, [threadId]);
  return row!.bytes;
}

/** A guard that fails if the thread's owner uses more than `quotaBytes`. */
export function requireQuota(threadId: string, quotaBytes: number): Statement {
  return {
    sql: `SELECT 1 FROM (${USED_BYTES_SQL}) AS used WHERE bytes <= $2`,
    params: [threadId, quotaBytes],
    guard: true,
  };
}
