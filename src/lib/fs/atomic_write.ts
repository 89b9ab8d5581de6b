import { join } from "node:path";
import { createPrivateDirectory } from "./directories.ts";
import { removeDirectory } from "./directory_lock.ts";
import { statPath, tryRead } from "./paths.ts";
import { replaceFile } from "./replace_file.ts";

/**
 * Replaces `path` with a file of mode 0600. If `path` already contains `text`, nothing is written, so repeating a
 * call succeeds on a full disk.
 */
export async function writeFileAtomically(path: string, text: string): Promise<void> {
  if (tryRead(Deno.lstatSync, path)?.isFile && tryRead(Deno.readTextFileSync, path) === text) return;
  await replaceFile(path, (temporaryPath) => Deno.writeTextFile(temporaryPath, text, { mode: 0o600 }));
}

/**
 * Creates `target` unless it exists, by populating a directory in `stagingRoot` and renaming it. If calls race, one
 * rename wins and all calls succeed.
 */
export async function createDirectoryAtomically(
  target: string,
  stagingRoot: string,
  populateDirectory: (stagingDirectory: string) => Promise<void>,
): Promise<void> {
  if (statPath(target)) return;
  const stagingDirectory = join(stagingRoot, crypto.randomUUID());
  await createPrivateDirectory(stagingDirectory);
  try {
    await populateDirectory(stagingDirectory);
    await Deno.rename(stagingDirectory, target);
  } catch (error) {
    await removeDirectory(stagingDirectory);
    if (!statPath(target)) throw error;
  }
}
