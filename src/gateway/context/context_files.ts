/** The thread files that hold the text which compaction removes from requests. */
import { computeShortHash } from "../../lib/json/short_hash.ts";
import { getByteLength } from "../../lib/text/length.ts";
import type { Database } from "../../storage/database.ts";
import * as threadFiles from "../../storage/threads/files.ts";
import { sumSizes } from "./budget.ts";

export const HISTORY_DIRECTORY = "/conversation_history/";
const MESSAGES_DIRECTORY = "/artifacts/truncated_messages/";
/** The other half of the thread's quota is left for the model's own files. */
const MAX_BYTES = threadFiles.MAX_THREAD_FILE_BYTES / 2;
const MAX_FILES = threadFiles.MAX_THREAD_FILES / 2;

export type ContextFiles = ReturnType<typeof openContextFiles>;

/** Opens the files for one request. Each method resolves to the file's path, or `undefined` if it does not fit. */
export function openContextFiles(db: Database, threadId: string) {
  /** In eviction order: messages, whose text is repeated in the history once summarized, then the oldest history. */
  let files: { path: string; size: number }[] | undefined;
  const referencedPaths = new Set<string>();

  async function listFiles(directory: string) {
    const listed = await threadFiles.listThreadFiles(db, threadId, directory);
    return listed.sort((a, b) => a.path < b.path ? -1 : 1);
  }

  const loadFiles = async () =>
    files ??= (await Promise.all([MESSAGES_DIRECTORY, HISTORY_DIRECTORY].map(listFiles))).flat();

  async function saveFile(path: string, text: string): Promise<string | undefined> {
    const files = await loadFiles();
    referencedPaths.add(path);
    if (files.some((file) => file.path === path)) return path;
    const size = getByteLength(text);
    if (size > MAX_BYTES) return;
    while (files.length >= MAX_FILES || sumSizes(files, (file) => file.size) + size > MAX_BYTES) {
      const index = files.findIndex((file) => !referencedPaths.has(file.path));
      if (index < 0) return;
      await threadFiles.deleteThreadFile(db, threadId, files.splice(index, 1)[0]!.path);
    }
    if (await threadFiles.writeThreadFile(db, threadId, path, text) !== "written") return;
    files.push({ path, size });
    return path;
  }

  return {
    /** The path depends only on `text`, so a reference is the same in every request. */
    saveMessage: async (text: string) =>
      await saveFile(`${MESSAGES_DIRECTORY}${await computeShortHash(text)}.txt`, text),
    /**
     * `batchId` identifies the summarized part of the thread. An earlier request's file for it is from a compaction that
     * was discarded, and is replaced, so that repeated failures do not evict older history.
     */
    async saveHistory(batchId: string, text: string) {
      const suffix = `-${await computeShortHash(batchId)}.md`;
      const files = await loadFiles();
      const index = files.findIndex(({ path }) => path.endsWith(suffix) && !referencedPaths.has(path));
      if (index >= 0) await threadFiles.deleteThreadFile(db, threadId, files.splice(index, 1)[0]!.path);
      return await saveFile(HISTORY_DIRECTORY + new Date().toISOString().replaceAll(":", "-") + suffix, text);
    },
  };
}
