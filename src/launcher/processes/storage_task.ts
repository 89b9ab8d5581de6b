import { fileURLToPath } from "node:url";
import type { Config } from "../config/load_config.ts";
import { assertDatabasePresent, markDatabaseCreated, markRestorePending } from "../config/database_marker.ts";
import { ensureHome } from "../config/home.ts";
import { getHostEnvironment } from "../policy/host_environment.ts";
import { runTask } from "./task.ts";
import { buildTaskCommand } from "./trusted_commands.ts";

/**
 * Runs `entry` as a child that may reach the database and `files` (absolute paths), and nothing else. It is given
 * `{ storage, request }` as JSON on its input, and inherits the launcher's output. Resolves to its exit code. Only with
 * `isRestore` does it run in a home whose database has been lost.
 */
export async function runStorageTask(
  { hostPaths, storage }: Pick<Config, "hostPaths" | "storage">,
  entry: URL,
  request: unknown,
  files: { read?: string[]; write?: string[] } = {},
  { isRestore = false } = {},
): Promise<number> {
  if (isRestore) await markRestorePending(hostPaths, storage);
  else assertDatabasePresent(hostPaths, storage);
  await ensureHome(hostPaths, storage);
  const command = buildTaskCommand(getHostEnvironment(hostPaths), fileURLToPath(entry), storage, files);
  const code = await runTask(hostPaths, command, { storage, request });
  if (code === 0) await markDatabaseCreated(hostPaths, storage);
  return code;
}
