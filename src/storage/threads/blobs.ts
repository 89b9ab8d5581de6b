/** The bytes of binary thread files, in chunks, so that no file is ever in memory as a whole. */
import { KIB } from "../../lib/units.ts";
import type { Database } from "../database.ts";
import { lockThread } from "./locks.ts";

/** The size of every chunk but a blob's last. */
export const CHUNK_BYTES = 256 * KIB;
/** A blob that is incomplete for this long belongs to a process that died. It exceeds every upload's timeout. */
const INCOMPLETE_BLOB_TTL_MS = 60 * 60_000;

/** Creates an incomplete blob, and deletes the expired ones. Resolves to `undefined` if the thread was deleted. */
export async function createBlob(db: Database, threadId: string): Promise<string | undefined> {
  const [id, now] = [crypto.randomUUID(), Date.now()];
  const { ok } = await db.write([
    lockThread(threadId),
    { sql: "DELETE FROM thread_blobs WHERE expires_at < $1", params: [now] },
    {
      sql: "INSERT INTO thread_blobs (id, thread_id, expires_at) VALUES ($1, $2, $3)",
      params: [id, threadId, now + INCOMPLETE_BLOB_TTL_MS],
    },
  ]);
  return ok ? id : undefined;
}

/** Resolves to `false` if the blob was deleted. */
export async function writeChunk(db: Database, blobId: string, index: number, bytes: Uint8Array) {
  const { ok } = await db.write([
    {
      sql: "UPDATE thread_blobs SET expires_at = expires_at WHERE id = $1 RETURNING id",
      params: [blobId],
      guard: true,
    },
    {
      sql: "INSERT INTO thread_blob_chunks (blob_id, seq, base64) VALUES ($1, $2, $3)",
      params: [blobId, index, bytes.toBase64()],
    },
  ]);
  return ok;
}

/** Resolves to `undefined` if the blob has no such chunk, or was deleted. */
export async function readChunk(
  db: Database,
  blobId: string,
  index: number,
): Promise<Uint8Array | undefined> {
  const [row] = await db.read<{ base64: string }>(
    "SELECT base64 FROM thread_blob_chunks WHERE blob_id = $1 AND seq = $2",
    [blobId, index],
  );
  return row && Uint8Array.fromBase64(row.base64);
}

/** Has no effect on a blob that became a file. */
export async function deleteIncompleteBlob(db: Database, blobId: string): Promise<void> {
  await db.write([{
    sql: "DELETE FROM thread_blobs WHERE id = $1 AND expires_at IS NOT NULL",
    params: [blobId],
  }]);
}
