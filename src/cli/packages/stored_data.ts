/** A plugin's data is keyed by its name. The file `origin` beside its snapshots has the `Source.id` that wrote it. */
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { loadStorageConfig } from "../../launcher/config/load_config.ts";
import type { HostPaths } from "../../launcher/config/paths.ts";
import { isPluginName } from "../../launcher/config/plugin_config.ts";
import { listUserRoots } from "../../launcher/config/user_directories.ts";
import { runStorageTask } from "../../launcher/processes/storage_task.ts";
import { writeFileAtomically } from "../../lib/fs/atomic_write.ts";
import { createPrivateDirectory, listDirectory, listSubdirectories } from "../../lib/fs/directories.ts";
import { statPath } from "../../lib/fs/paths.ts";
import { getUsersRoot } from "../../protocol/user_directories.ts";
import type { PluginOrigins } from "../../storage/backup/format.ts";
import type { HasRecordsExitCode, PluginDataRequest } from "../tasks/plugin_data_main.ts";
import { readConfigEntries } from "./config_entries.ts";

const HAS_RECORDS_EXIT_CODE: HasRecordsExitCode = 3;
const TASK_ENTRY = new URL("../tasks/plugin_data_main.ts", import.meta.url);
const getSourceIdPath = (hostPaths: HostPaths, name: string) => join(hostPaths.installed, name, "origin");

/** Returns whether the database has anything that `request` names. */
async function runDataTask(hostPaths: HostPaths, request: PluginDataRequest): Promise<boolean> {
  const config = await loadStorageConfig(hostPaths);
  if (config.storage.kind === "sqlite" && !statPath(config.storage.dir)) return false;
  const code = await runStorageTask(config, TASK_ENTRY, request);
  if (code === 0 || code === HAS_RECORDS_EXIT_CODE) return code === HAS_RECORDS_EXIT_CODE;
  const name = request.plugin ?? request.connection;
  throw new Error(`Could not ${request.purge ? "delete" : "look for"} the data of "${name}".`);
}

/** A remote server's data includes its users' tokens, which are stored under a connection of the same name. */
async function runPluginDataTask(hostPaths: HostPaths, name: string, purge: boolean): Promise<boolean> {
  const isDeclared = Object.hasOwn((await readConfigEntries(hostPaths)).connections, name);
  return await runDataTask(hostPaths, { plugin: name, connection: isDeclared ? undefined : name, purge });
}

/** Call it before adding the connections `names` to the config, so that none inherits a removed one's credentials. */
export async function assertNoOrphanedCredentials(hostPaths: HostPaths, names: string[]): Promise<void> {
  for (const name of names) {
    if (!await runDataTask(hostPaths, { connection: name, purge: false })) continue;
    throw new Error(
      `Credentials are stored for a connection "${name}" that is not in the config. Either:\n` +
        "  keep them by defining that connection under connections: first, or\n" +
        `  delete them permanently with "bulkhead connections remove ${name} --all-users".`,
    );
  }
}

export async function hasData(hostPaths: HostPaths, name: string): Promise<boolean> {
  const directories = [
    join(hostPaths.data, name),
    ...listSubdirectories(join(getUsersRoot(hostPaths.data), name)),
  ];
  return directories.some((directory) => listDirectory(directory).length > 0) ||
    await runPluginDataTask(hostPaths, name, false);
}

export function readDataSourceId(hostPaths: HostPaths, name: string): string | undefined {
  const path = getSourceIdPath(hostPaths, name);
  return statPath(path) && Deno.readTextFileSync(path);
}

export async function saveDataSourceId(hostPaths: HostPaths, name: string, sourceId: string): Promise<void> {
  await createPrivateDirectory(join(hostPaths.installed, name));
  await writeFileAtomically(getSourceIdPath(hostPaths, name), sourceId);
}

/** Returns every saved source ID by plugin name, for a backup's header. */
export function readDataSourceIds(hostPaths: HostPaths): PluginOrigins {
  const entries = listDirectory(hostPaths.installed).filter(({ isDirectory }) => isDirectory)
    .map(({ name }) => [name, readDataSourceId(hostPaths, name)]);
  return Object.fromEntries(entries.filter(([, sourceId]) => sourceId !== undefined));
}

/**
 * Saves the source IDs of restored data. If the home has another ID for the same name, its data directory and
 * the restored records have different sources, so the ID is deleted and neither source inherits silently.
 */
export async function restoreDataSourceIds(hostPaths: HostPaths, origins: PluginOrigins): Promise<void> {
  for (const [name, sourceId] of Object.entries(origins)) {
    // The name comes from the backup file, and becomes a path segment.
    if (!isPluginName(name)) continue;
    const existingId = readDataSourceId(hostPaths, name);
    if (existingId === undefined) await saveDataSourceId(hostPaths, name, sourceId);
    else if (existingId !== sourceId) await rm(getSourceIdPath(hostPaths, name));
  }
}

export async function purgeData(hostPaths: HostPaths, name: string): Promise<void> {
  await runPluginDataTask(hostPaths, name, true);
  for (const root of [hostPaths.data, ...listUserRoots(hostPaths)]) {
    await rm(join(root, name), { recursive: true, force: true });
  }
  await rm(getSourceIdPath(hostPaths, name), { force: true });
}
