import type { Command } from "@commander-js/extra-typings";
import { loadStorageConfig } from "../../launcher/config/load_config.ts";
import type { HostPaths } from "../../launcher/config/paths.ts";
import { runStorageTask } from "../../launcher/processes/storage_task.ts";
import { restoreDataSourceIds } from "../packages/stored_data.ts";
import type { RestoreRequest } from "../tasks/restore_main.ts";
import type { GetHostPaths } from "../options.ts";

async function restoreBackup(hostPaths: HostPaths, path: string): Promise<void> {
  const file = await Deno.realPath(path).catch((error: Error) => {
    throw new Error(`Cannot read ${path}: ${error.message}`);
  });
  const task = new URL("../tasks/restore_main.ts", import.meta.url);
  const config = await loadStorageConfig(hostPaths);
  const originsFile = await Deno.realPath(await Deno.makeTempFile({ prefix: "bulkhead-" }));
  try {
    const request: RestoreRequest = { file, originsFile };
    const files = { read: [file], write: [originsFile] };
    Deno.exitCode = await runStorageTask(config, task, request, files, { isRestore: true });
    if (Deno.exitCode === 0) {
      await restoreDataSourceIds(config.hostPaths, JSON.parse(await Deno.readTextFile(originsFile)));
    }
  } finally {
    await Deno.remove(originsFile);
  }
}

export function defineCommand(command: Command, getHostPaths: GetHostPaths): void {
  command.argument("<file>", "a file that backup wrote").action((file) =>
    restoreBackup(getHostPaths(), file)
  );
}
