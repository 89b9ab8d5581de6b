/** The directory that locks the npm package of an MCP server, as a plugin's directory locks its dependencies. */
import { basename, dirname, join } from "node:path";
import { createDirectoryAtomically, writeFileAtomically } from "../../../lib/fs/atomic_write.ts";
import { removeDirectory } from "../../../lib/fs/directory_lock.ts";
import { tryRead } from "../../../lib/fs/paths.ts";
import type { ProgressOptions } from "../../run_program.ts";
import { LOCK_FILE, lockDependencies } from "./lock.ts";

/** Where a deployment's build step locks the package of `directory`, since the home is not part of its output. */
export function getPrebuiltLockDirectory(directory: string, cacheDirectory: string): string {
  return join(cacheDirectory, "mcp-packages", basename(directory));
}

/** Creates `directory` with a lock of the package `specifier`, unless it exists. */
export function lockServerPackage(
  directory: string,
  specifier: string,
  cacheDirectory: string,
  progress: ProgressOptions,
): Promise<void> {
  return createDirectoryAtomically(directory, join(dirname(directory), ".drafts"), async (staging) => {
    await writeFileAtomically(join(staging, "deno.json"), JSON.stringify({ imports: { server: specifier } }));
    const prebuiltLock = tryRead(
      Deno.readTextFileSync,
      join(getPrebuiltLockDirectory(directory, cacheDirectory), LOCK_FILE),
    );
    if (prebuiltLock) return await writeFileAtomically(join(staging, LOCK_FILE), prebuiltLock);
    const workDirectory = join(staging, "work");
    await Deno.mkdir(workDirectory);
    await lockDependencies(staging, workDirectory, progress);
    await removeDirectory(workDirectory);
  });
}
