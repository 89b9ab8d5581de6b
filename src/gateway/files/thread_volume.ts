/** A thread's own files, which are deleted with it. */
import { decodeText } from "../../lib/text/decode_text.ts";
import { isTextMediaType } from "../../protocol/thread_files.ts";
import { ensureTrailingSlash } from "../../protocol/virtual_files.ts";
import { PublicError } from "../../sdk/errors.ts";
import type { Database } from "../../storage/database.ts";
import * as fileRows from "../../storage/threads/files.ts";
import { openStoredFile, readAllBytes, ThreadFileError } from "./thread_files.ts";
import type { Volume } from "./volume.ts";

/** Fewer than for a mount, because an upload is larger than any file of a mount. */
const MAX_CONCURRENT_READS = 4;

export function createThreadVolume(db: Database, threadId: string, quotaBytes?: number): Volume {
  return {
    maxConcurrentCalls: MAX_CONCURRENT_READS,
    async ls(directory) {
      const rows = await fileRows.listThreadFiles(db, threadId, ensureTrailingSlash(directory));
      return rows.map(({ path, size }) => ({ path, size, isDir: false }));
    },
    async read(path) {
      const row = await fileRows.readThreadFile(db, threadId, path);
      if (!row?.media_type) return row?.text ?? null;
      if (isTextMediaType(row.media_type)) return decodeText(await readAllBytes(openStoredFile(db, row)));
      throw new PublicError(
        `The file is not text (${row.media_type}, ${row.size} bytes). Pass its path to a tool that accepts it.`,
      );
    },
    async write(path, content) {
      const outcome = await fileRows.writeThreadFile(db, threadId, path, content, quotaBytes);
      if (outcome !== "written") throw new ThreadFileError(outcome);
    },
    delete: async (path) => void await fileRows.deleteThreadFile(db, threadId, path),
  };
}
