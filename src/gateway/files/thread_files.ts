/** A thread's files as bytes: uploads, downloads and the files of tools. */
import { MIB } from "../../lib/units.ts";
import {
  ARTIFACTS_DIRECTORY,
  createFilePath,
  FILE_TOO_LARGE_MESSAGE,
  MAX_BINARY_FILE_BYTES,
} from "../../protocol/thread_files.ts";
import { PublicError } from "../../sdk/errors.ts";
import type { ThreadFile } from "../../sdk/types/messages.ts";
import type { Database } from "../../storage/database.ts";
import {
  CHUNK_BYTES,
  createBlob,
  deleteIncompleteBlob,
  readChunk,
  writeChunk,
} from "../../storage/threads/blobs.ts";
import * as fileRows from "../../storage/threads/files.ts";
import { detectMediaType, getTextMediaType } from "./media_types.ts";

export const QUOTA_EXCEEDED_MESSAGE = "Your conversations and files have reached their storage quota. " +
  "Delete some, or ask an administrator to raise limits.user_storage_mb.";

const ERROR_MESSAGES = {
  thread_deleted: "This conversation was deleted.",
  file_deleted: "The file was deleted or replaced while it was read.",
  too_large: FILE_TOO_LARGE_MESSAGE,
  path_taken: "A file with this path exists.",
  thread_full: `A conversation may hold ${fileRows.MAX_THREAD_FILES} files and ` +
    `${fileRows.MAX_THREAD_FILE_BYTES / MIB} MiB of written text in all. Delete some first.`,
  quota_exceeded: QUOTA_EXCEEDED_MESSAGE,
};

export class ThreadFileError extends PublicError {
  constructor(readonly reason: keyof typeof ERROR_MESSAGES) {
    super(ERROR_MESSAGES[reason]);
  }
}

export interface OpenFile extends ThreadFile {
  /** Reads the file from its start. Throws a `ThreadFileError` if it is deleted meanwhile. */
  readChunks(): AsyncGenerator<Uint8Array, void>;
}

export type ByteSource = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** The methods that store a file reject with a `ThreadFileError` if it exceeds a limit, and then store nothing. */
export interface ThreadFiles {
  /** The owner's `limits.user_storage_mb`, in bytes. */
  readonly quotaBytes: number;
  listFiles(): Promise<ThreadFile[]>;
  /** `path` must be canonical. */
  openFile(path: string): Promise<OpenFile | undefined>;
  /** Stores a new file in `directory`. The untrusted `name` is sanitized, and numbered if it is taken. */
  saveFile(directory: string, name: string, source: ByteSource): Promise<ThreadFile>;
  /** `saveFile` under `/artifacts/`, for a tool call. */
  saveArtifact(name: string, source: ByteSource): Promise<ThreadFile>;
}

function toThreadFile({ path, size, media_type }: fileRows.FileRow): ThreadFile {
  return { path, size, media_type: media_type ?? getTextMediaType(path) };
}

/** Yields chunks of `CHUNK_BYTES`, and then the rest. Each is valid until the next is requested. */
async function* splitIntoChunks(source: ByteSource): AsyncGenerator<Uint8Array> {
  const chunk = new Uint8Array(CHUNK_BYTES);
  let length = 0;
  for await (let bytes of source) {
    while (bytes.length > 0) {
      const count = Math.min(bytes.length, CHUNK_BYTES - length);
      chunk.set(bytes.subarray(0, count), length);
      bytes = bytes.subarray(count);
      length = (length + count) % CHUNK_BYTES;
      if (length === 0) yield chunk;
    }
  }
  if (length > 0) yield chunk.subarray(0, length);
}

export async function readAllBytes({ size, readChunks }: OpenFile): Promise<Uint8Array> {
  const bytes = new Uint8Array(size);
  let offset = 0;
  for await (const chunk of readChunks()) {
    bytes.set(chunk, offset);
    offset += chunk.length;
  }
  return bytes;
}

export function openStoredFile(db: Database, row: fileRows.FileRow & { text: string }): OpenFile {
  return {
    ...toThreadFile(row),
    async *readChunks() {
      const encoded = row.blob_id === null ? new TextEncoder().encode(row.text) : undefined;
      for (let offset = 0; offset < row.size; offset += CHUNK_BYTES) {
        const chunk = encoded?.subarray(offset, offset + CHUNK_BYTES) ??
          await readChunk(db, row.blob_id!, offset / CHUNK_BYTES);
        if (!chunk) throw new ThreadFileError("file_deleted");
        yield chunk;
      }
    },
  };
}

export function openThreadFiles(db: Database, threadId: string, quotaBytes: number): ThreadFiles {
  async function writeBlob(blobId: string, name: string, source: ByteSource) {
    let size = 0;
    let mediaType = getTextMediaType(name);
    for await (const chunk of splitIntoChunks(source)) {
      if (size + chunk.length > MAX_BINARY_FILE_BYTES) throw new ThreadFileError("too_large");
      if (size === 0) mediaType = detectMediaType(name, chunk);
      if (!await writeChunk(db, blobId, size / CHUNK_BYTES, chunk)) {
        throw new ThreadFileError("thread_deleted");
      }
      size += chunk.length;
    }
    return { size, blob_id: blobId, media_type: mediaType };
  }

  async function saveFile(directory: string, name: string, source: ByteSource): Promise<ThreadFile> {
    const blobId = await createBlob(db, threadId);
    if (!blobId) throw new ThreadFileError("thread_deleted");
    try {
      const blob = await writeBlob(blobId, name, source);
      while (true) {
        const takenPaths = new Set(
          (await fileRows.listThreadFiles(db, threadId, directory)).map(({ path }) => path),
        );
        const row = { ...blob, path: createFilePath(directory, name, (path) => takenPaths.has(path)) };
        const outcome = await fileRows.addBlobFile(db, threadId, row, quotaBytes);
        if (outcome === "written") return toThreadFile(row);
        if (outcome !== "path_taken") throw new ThreadFileError(outcome);
      }
    } catch (error) {
      // If the database is unavailable, the blob expires instead.
      await deleteIncompleteBlob(db, blobId).catch(() => {});
      throw error;
    }
  }

  return {
    quotaBytes,
    listFiles: async () => (await fileRows.listThreadFiles(db, threadId, "/")).map(toThreadFile),
    async openFile(path) {
      const row = await fileRows.readThreadFile(db, threadId, path);
      return row && openStoredFile(db, row);
    },
    saveFile,
    saveArtifact: (name, source) => saveFile(ARTIFACTS_DIRECTORY, name, source),
  };
}
