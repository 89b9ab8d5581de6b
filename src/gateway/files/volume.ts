import type { FileEntry, GrepMatch } from "../../sdk/types/backend.ts";

/** High enough to overlap call latency, and low enough that this many of the largest files fit in memory. */
export const MAX_CONCURRENT_CALLS = 16;

/**
 * A file store, opened for one caller. Paths are canonical and relative to the root of the whole tree. An error that
 * the model may see is a `PublicError`.
 */
export interface Volume {
  /** The most `ls` calls, and the most `read` calls, that one search may have in flight. */
  maxConcurrentCalls: number;
  /** The children of `directory`, and optionally deeper entries. */
  ls(directory: string): Promise<FileEntry[]>;
  read(path: string): Promise<string | null>;
  write(path: string, content: string): Promise<void>;
  delete?(path: string): Promise<void>;
  edit?(path: string, oldString: string, newString: string, replaceAll: boolean): Promise<number>;
  glob?(pattern: string, directory: string): Promise<string[]>;
  grep?(text: string, path: string): Promise<GrepMatch[]>;
}
