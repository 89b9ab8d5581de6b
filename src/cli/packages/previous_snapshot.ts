/**
 * The file `<id>.previous.json` beside a snapshot names the snapshot that it replaced. It is written before the config
 * names `<id>`, so an interrupted upgrade leaves the current snapshot's own file intact.
 */
import { basename, join } from "node:path";
import * as z from "zod";
import type { HostPaths } from "../../launcher/config/paths.ts";
import type { PluginConfig } from "../../launcher/config/plugin_config.ts";
import { writeFileAtomically } from "../../lib/fs/atomic_write.ts";
import { containsPath, statPath, tryRead } from "../../lib/fs/paths.ts";

export const PREVIOUS_SUFFIX = ".previous.json";

/** The values that a config entry had while it used the snapshot in `directory`. */
export interface Snapshot {
  directory: string;
  integrity: string;
  source: string;
}

/** It holds an ID and not a path, so that the home can be moved. */
const previousSchema = z.object({
  id: z.string().regex(/^[0-9a-f]{16}$/),
  integrity: z.string(),
  source: z.string(),
});

/** Parses the file of the snapshot in `directory`. Returns `undefined` if it is missing or corrupt. */
export function readPreviousFile(directory: string): z.infer<typeof previousSchema> | undefined {
  return tryRead(
    (path) => previousSchema.parse(JSON.parse(Deno.readTextFileSync(path))),
    directory + PREVIOUS_SUFFIX,
  );
}

/** Returns the snapshot that the entry used before its current one. Throws if the file that names it is corrupt. */
export function readPreviousSnapshot(
  { installed }: HostPaths,
  { name, path }: Pick<PluginConfig, "name" | "path">,
): Snapshot | undefined {
  if (!containsPath(installed, path) || !statPath(path + PREVIOUS_SUFFIX)) return undefined;
  const previous = readPreviousFile(path);
  if (!previous) {
    throw new Error(`${path}${PREVIOUS_SUFFIX} is corrupt, so the previous version of ${name} is unknown.`);
  }
  const { id, integrity, source } = previous;
  return { directory: join(path, "..", id), integrity, source };
}

/** Saves that the snapshot in `directory` replaces `previous`, which is in the same parent directory. */
export async function savePreviousSnapshot(directory: string, previous: Snapshot): Promise<void> {
  const { integrity, source } = previous;
  await writeFileAtomically(
    directory + PREVIOUS_SUFFIX,
    JSON.stringify({ id: basename(previous.directory), integrity, source }),
  );
}
