import { basename, dirname, join } from "node:path";
import type { Command } from "@commander-js/extra-typings";
import { loadStorageConfig } from "../../launcher/config/load_config.ts";
import type { HostPaths } from "../../launcher/config/paths.ts";
import { runStorageTask } from "../../launcher/processes/storage_task.ts";
import { readDataSourceIds } from "../packages/stored_data.ts";
import type { BackupRequest } from "../tasks/backup_main.ts";
import type { GetHostPaths } from "../options.ts";

async function createBackup(hostPaths: HostPaths, path: string): Promise<void> {
  const config = await loadStorageConfig(hostPaths);
  const throwWriteError = (error: Error): never => {
    throw new Error(`Cannot write ${path}: ${error.message}`);
  };
  const directory = await Deno.realPath(dirname(path)).catch(throwWriteError);
  const file = join(directory, basename(path));
  if (
    await Deno.lstat(file).catch((error) =>
      error instanceof Deno.errors.NotFound ? null : throwWriteError(error)
    )
  ) {
    throw new Error(`${path} exists already. A backup replaces no file: give it a new name.`);
  }
  // SQLite treats some file names in that directory as its own, and deletes them.
  if (config.storage.kind === "sqlite" && directory === config.storage.dir) {
    throw new Error(`Cannot write ${path}: keep backups outside the database's directory.`);
  }
  // `temporaryFile` is not derived from the file's name, which may already have the maximum length.
  const request: BackupRequest = {
    file,
    temporaryFile: join(directory, `bulkhead-${crypto.randomUUID().slice(0, 8)}.partial`),
    origins: readDataSourceIds(config.hostPaths),
  };
  Deno.exitCode = await runStorageTask(config, new URL("../tasks/backup_main.ts", import.meta.url), request, {
    read: [request.temporaryFile],
    write: [request.temporaryFile, file],
  });
}

export function defineCommand(command: Command, getHostPaths: GetHostPaths): void {
  command.argument("<file>", "the file to create").action((file) => createBackup(getHostPaths(), file));
}
