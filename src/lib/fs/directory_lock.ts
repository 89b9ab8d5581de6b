/** A process marks a directory as in use with `flock`. The kernel releases the lock however the process exits. */
import { join } from "node:path";
import { listDirectory } from "./directories.ts";
import { statPath } from "./paths.ts";

/**
 * `shared`: many processes may lock the directory, and two concurrent `isDirectoryLocked` calls may each detect the
 * other's probe as a lock. `exclusive`: one process locks it, and `isDirectoryLocked` is exact.
 */
type LockMode = "shared" | "exclusive";

export function lockDirectory(directory: string, mode: LockMode = "shared"): Disposable {
  const handle = Deno.openSync(directory);
  handle.lockSync(mode === "exclusive");
  return handle;
}

export function isDirectoryLocked(directory: string, mode: LockMode = "shared"): boolean {
  try {
    using handle = Deno.openSync(directory);
    return !handle.tryLockSync(mode === "shared");
  } catch {
    return false;
  }
}

export async function removeDirectory(directory: string): Promise<void> {
  // Best effort: it may be removed already, or on a read-only file system.
  await Deno.remove(directory, { recursive: true }).catch(() => {});
}

/** Removes the subdirectories of `parent` that are not locked and have not been modified for `maxAgeMs`. */
export async function removeUnusedDirectories(
  parent: string,
  maxAgeMs: number,
  mode?: LockMode,
): Promise<void> {
  for (const { name } of listDirectory(parent)) {
    const directory = join(parent, name);
    const modifiedAt = statPath(directory)?.mtime?.getTime() ?? Date.now();
    if (Date.now() - modifiedAt > maxAgeMs && !isDirectoryLocked(directory, mode)) {
      await removeDirectory(directory);
    }
  }
}
