/** Measures the files that sandboxes have deleted and still hold open, which no directory lists. It needs /proc. */
import { setImmediate } from "node:timers/promises";
import { containsPath, resolveRealPath, tryRead } from "../../lib/fs/paths.ts";
import { BLOCK_BYTES } from "./disk_quota.ts";

/** Synchronous calls cost far less CPU time, so the scan uses them and yields to the event loop at this interval. */
const DESCRIPTORS_PER_BATCH = 1000;

/** Returns `undefined` if `taskDirectory` belongs to a running process whose descriptors cannot be listed. */
function listDescriptors(taskDirectory: string): string[] | undefined {
  try {
    return Array.from(Deno.readDirSync(`${taskDirectory}/fd`), ({ name }) => `${taskDirectory}/fd/${name}`);
  } catch (error) {
    if (!(error instanceof Deno.errors.PermissionDenied)) return [];
    // The directory of an exiting process belongs to root. Such a process has no memory.
    return tryRead(Deno.readTextFileSync, `${taskDirectory}/status`)?.includes("\nVmRSS:") ? undefined : [];
  }
}

/** A path that cannot be read, such as one longer than `PATH_MAX`, counts as inside `roots`. */
function isFileInside(descriptor: string, roots: string[]): boolean {
  const path = tryRead(Deno.readLinkSync, descriptor)?.replace(/ \(deleted\)$/, "");
  return path === undefined || roots.some((root) => containsPath(root, path));
}

/**
 * Sums the sizes of the deleted files from under `paths` that are open in `taskDirectories`, each of which is a process's
 * or a thread's directory in /proc. The sum is infinite if the descriptors of one cannot be listed.
 */
export async function measureDeletedFiles(taskDirectories: string[], paths: string[]): Promise<number> {
  const sizesByInode = new Map<string, number>();
  let roots: string[] | undefined;
  let descriptorCount = 0;
  for (const taskDirectory of taskDirectories) {
    const descriptors = listDescriptors(taskDirectory);
    if (!descriptors) return Infinity;
    for (const descriptor of descriptors) {
      if (++descriptorCount % DESCRIPTORS_PER_BATCH === 0) await setImmediate();
      const info = tryRead(Deno.statSync, descriptor);
      if (!info?.isFile || info.nlink !== 0) continue;
      roots ??= paths.map((path) => resolveRealPath(path));
      if (!isFileInside(descriptor, roots)) continue;
      sizesByInode.set(`${info.dev}:${info.ino}`, Math.max(info.size, BLOCK_BYTES));
    }
  }
  return sizesByInode.values().reduce((total, size) => total + size, 0);
}
