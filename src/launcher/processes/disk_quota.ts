import { dirname, join } from "node:path";
import { statPath } from "../../lib/fs/paths.ts";
import { KIB } from "../../lib/units.ts";

/** A limit on the total size of `paths`, and the interval between measurements. */
export interface Quota {
  paths: string[];
  bytes: number;
  pollMs: number;
  /** Measures what counts toward `bytes` although no directory lists it. */
  measureUnlistedBytes?(): Promise<number>;
}

/** Returns the current quota, whose paths change as users are added. */
export type GetQuota = () => Quota;

/** The minimum size of an entry, so that the number of empty files is limited too. */
export const BLOCK_BYTES = 4096;
/** The delay after a measurement, as a multiple of its duration. */
const DELAY_FACTOR = 50;
/** What `du` reports for an entry that the running plugin has just deleted. It still prints the total. */
const DELETED_ENTRY_ERROR = /: (No such file or directory|Not a directory)$/;

/** Whether an entry that fails with `error` cannot be hiding a plugin's data. `directory` is what had to be read. */
function isHarmlessError(error: unknown, path: string, directory: string): boolean {
  // Another user's directory, such as lost+found, is the operator's.
  if (error instanceof Deno.errors.PermissionDenied) {
    return (statPath(directory)?.uid ?? Deno.uid()) !== Deno.uid();
  }
  // The running plugin may have deleted it. A name that is not UTF-8 is listed with U+FFFD, and is not found either.
  return (error instanceof Deno.errors.NotFound || error instanceof Deno.errors.NotADirectory) &&
    !path.includes("\ufffd");
}

/** Sums the sizes under `path`, and returns early once the sum exceeds `remainingBytes`. */
async function sumEntrySizes(path: string, remainingBytes: number): Promise<number> {
  const createErrorHandler = (directory: string) => (error: unknown) => {
    if (!isHarmlessError(error, path, directory)) throw error;
  };
  const info = await Deno.lstat(path).catch(createErrorHandler(dirname(path)));
  if (!info) return 0;
  if (!info.isDirectory) return Math.max(info.size, BLOCK_BYTES);
  let total = BLOCK_BYTES;
  for (const { name } of await Array.fromAsync(Deno.readDir(path)).catch(createErrorHandler(path)) ?? []) {
    if (total > remainingBytes) break;
    total += await sumEntrySizes(join(path, name), remainingBytes - total);
  }
  return total;
}

/** A tree that `du` cannot read counts as infinite, since a plugin can create a directory with no read permission. */
async function measureWithDu(path: string): Promise<number> {
  const command = new Deno.Command("du", { args: ["-sk", path], env: { LC_ALL: "C" } });
  const output = await Promise.try(() => command.output()).catch(() => undefined);
  if (!output) return Infinity;
  const decoder = new TextDecoder();
  const errorLines = decoder.decode(output.stderr).split("\n").filter(Boolean);
  const total = parseInt(decoder.decode(output.stdout)) * KIB;
  return total >= 0 && errorLines.every((line) => DELETED_ENTRY_ERROR.test(line)) ? total : Infinity;
}

/** Deno cannot address a path that is longer than `PATH_MAX` or is not UTF-8, so `du` measures a tree that has one. */
function measureDiskUsage(path: string, remainingBytes: number): Promise<number> {
  return sumEntrySizes(path, remainingBytes).catch(() => measureWithDu(path));
}

function containsAncestor(paths: Set<string>, path: string): boolean {
  const parent = dirname(path);
  return parent !== path && (paths.has(parent) || containsAncestor(paths, parent));
}

export async function isQuotaExceeded({ paths, bytes, measureUnlistedBytes }: Quota): Promise<boolean> {
  let remainingBytes = bytes - (await measureUnlistedBytes?.() ?? 0);
  const uniquePaths = new Set(paths);
  for (const path of uniquePaths) {
    const isCounted = containsAncestor(uniquePaths, path);
    if (!isCounted && statPath(path)) remainingBytes -= await measureDiskUsage(path, remainingBytes);
  }
  return remainingBytes < 0;
}

/** Calls `onExceeded` when the quota is exceeded, unless the result is disposed of first. */
export function watchQuota(getQuota: GetQuota, onExceeded: () => void): Disposable {
  const { pollMs } = getQuota();
  // Aligned to multiples of `pollMs`, so that an idle launcher wakes once for all sandboxes.
  const schedulePoll = (delayMs: number) =>
    setTimeout(pollQuota, delayMs + pollMs - (Date.now() + delayMs) % pollMs);
  let isWatching = true;
  let timer = schedulePoll(0);
  async function pollQuota(): Promise<void> {
    const startedAt = Date.now();
    const isExceeded = await isQuotaExceeded(getQuota());
    if (!isWatching) return;
    if (isExceeded) return onExceeded();
    timer = schedulePoll(Math.max(Date.now() - startedAt, 1) * DELAY_FACTOR);
  }
  return {
    [Symbol.dispose]() {
      isWatching = false;
      clearTimeout(timer);
    },
  };
}
