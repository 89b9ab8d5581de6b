/**
 * The `thread_files` table. A text file's `content` is a JSON string, which can represent NUL and lone surrogates.
 * An upload or a tool's file is a blob.
 */
import { getByteLength } from "../../lib/text/length.ts";
import { MIB } from "../../lib/units.ts";
import type { Database, Statement } from "../database.ts";
import { lockThread, lockThreadOwner } from "./locks.ts";
import { requireQuota } from "./quota.ts";

export const MAX_THREAD_FILES = 1000;
/** The total size of a thread's text files. Blobs count only toward the user's quota. */
export const MAX_THREAD_FILE_BYTES = 16 * MIB;

export interface FileRow {
  path: string;
  size: number;
  /** Both are `null` for a text file. */
  blob_id: string | null;
  media_type: string | null;
}

export type WriteOutcome = "written" | "thread_deleted" | "path_taken" | "thread_full" | "quota_exceeded";

/** A statement, and the outcome if it is a guard and fails. */
type WriteStep = [Statement, WriteOutcome?];

const FILE_COLUMNS = "path, size, blob_id, media_type";

const deleteBlobOfFile = (threadId: string, path: string): Statement => ({
  sql:
    "DELETE FROM thread_blobs WHERE id = (SELECT blob_id FROM thread_files WHERE thread_id = $1 AND path = $2)",
  params: [threadId, path],
});

const updateFileBytes = (threadId: string): Statement => ({
  sql: `UPDATE threads SET file_bytes = (SELECT COALESCE(SUM(size), 0) FROM thread_files WHERE thread_id = $1)
        WHERE id = $1`,
  params: [threadId],
});

/** Runs `changes` within the thread's limits and, if there is one, the owner's quota. */
async function writeWithinLimits(
  db: Database,
  threadId: string,
  changes: WriteStep[],
  quotaBytes: number | undefined,
): Promise<WriteOutcome> {
  const steps: WriteStep[] = [
    [lockThreadOwner(threadId), "thread_deleted"],
    [lockThread(threadId), "thread_deleted"],
    ...changes,
    [updateFileBytes(threadId)],
    [{
      sql: `SELECT 1 FROM thread_files WHERE thread_id = $1 GROUP BY thread_id
            HAVING COUNT(*) <= ${MAX_THREAD_FILES}
            AND SUM(CASE WHEN blob_id IS NULL THEN size ELSE 0 END) <= ${MAX_THREAD_FILE_BYTES}`,
      params: [threadId],
      guard: true,
    }, "thread_full"],
  ];
  if (quotaBytes !== undefined) steps.push([requireQuota(threadId, quotaBytes), "quota_exceeded"]);
  const result = await db.write(steps.map(([statement]) => statement));
  return result.ok ? "written" : steps[result.failedGuard]![1]!;
}

/** The files at any depth under `prefix`, which must end with a slash, sorted by path. */
export function listThreadFiles(db: Database, threadId: string, prefix: string): Promise<FileRow[]> {
  // "0" is the character after "/", so the range contains every path that starts with `prefix`.
  return db.read<FileRow>(
    `SELECT ${FILE_COLUMNS} FROM thread_files WHERE thread_id = $1 AND path > $2 AND path < $3 ORDER BY path`,
    [threadId, prefix, `${prefix.slice(0, -1)}0`],
  );
}

/** `text` is empty for a blob. */
export async function readThreadFile(
  db: Database,
  threadId: string,
  path: string,
): Promise<FileRow & { text: string } | undefined> {
  const [row] = await db.read<FileRow & { content: string }>(
    `SELECT ${FILE_COLUMNS}, content FROM thread_files WHERE thread_id = $1 AND path = $2`,
    [threadId, path],
  );
  if (!row) return;
  const { content, ...file } = row;
  return { ...file, text: JSON.parse(content) };
}

/** Creates or replaces a text file. */
export function writeThreadFile(
  db: Database,
  threadId: string,
  path: string,
  content: string,
  quotaBytes?: number,
): Promise<WriteOutcome> {
  return writeWithinLimits(db, threadId, [[deleteBlobOfFile(threadId, path)], [{
    sql: `INSERT INTO thread_files (thread_id, path, content, size) VALUES ($1, $2, $3, $4)
          ON CONFLICT (thread_id, path) DO UPDATE
          SET content = excluded.content, size = excluded.size, blob_id = NULL, media_type = NULL`,
    params: [threadId, path, JSON.stringify(content), getByteLength(content)],
  }]], quotaBytes);
}

/** Makes a blob whose chunks are all stored a file. Never replaces a file. */
export function addBlobFile(db: Database, threadId: string, file: FileRow, quotaBytes: number) {
  return writeWithinLimits(db, threadId, [[{
    sql: "UPDATE thread_blobs SET expires_at = NULL WHERE id = $1 RETURNING id",
    params: [file.blob_id],
    guard: true,
  }, "thread_deleted"], [{
    sql: `INSERT INTO thread_files (thread_id, content, ${FILE_COLUMNS}) VALUES ($1, '""', $2, $3, $4, $5)
          ON CONFLICT (thread_id, path) DO NOTHING RETURNING path`,
    params: [threadId, file.path, file.size, file.blob_id, file.media_type],
    guard: true,
  }, "path_taken"]], quotaBytes);
}

/** Resolves to `false` if there is no such file. */
export async function deleteThreadFile(db: Database, threadId: string, path: string): Promise<boolean> {
  const { ok } = await db.write([lockThread(threadId), deleteBlobOfFile(threadId, path), {
    sql: "DELETE FROM thread_files WHERE thread_id = $1 AND path = $2 RETURNING path",
    params: [threadId, path],
    guard: true,
  }, updateFileBytes(threadId)]);
  return ok;
}
