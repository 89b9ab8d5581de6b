/** Entry point of a child process of `bulkhead restore`. It may access the database and the request's two files only. */
import { getErrorMessage } from "../../lib/errors.ts";
import type { PluginOrigins } from "../../storage/backup/format.ts";
import { importBackup } from "../../storage/backup/import.ts";
import { createProgressReporter } from "./progress.ts";
import { serveStorageTask } from "./serve_task.ts";

export interface RestoreRequest {
  file: string;
  /** Receives the backup's `PluginOrigins` as JSON, once the restore has committed. */
  originsFile: string;
}

await serveStorageTask<RestoreRequest>(async (db, { file, originsFile }) => {
  const progress = createProgressReporter("Restoring");
  let origins: PluginOrigins;
  try {
    origins = await importBackup(db, (await Deno.open(file)).readable, progress.onRow);
  } catch (error) {
    progress.finish();
    throw new Error(`Nothing was restored. ${getErrorMessage(error)}`);
  }
  console.log(`Restored ${progress.finish()}. If Bulkhead is running on this database, restart it.`);
  await Deno.writeTextFile(originsFile, JSON.stringify(origins));
});
