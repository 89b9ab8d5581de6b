/** Entry point of a child process of `bulkhead backup`. It may access the database and the output file only. */
import { rmSync } from "node:fs";
import { open, writeFile } from "node:fs/promises";
import { getErrorMessage } from "../../lib/errors.ts";
import { escapeControlCharacters } from "../../lib/text/escape.ts";
import { exportBackup } from "../../storage/backup/export.ts";
import type { PluginOrigins } from "../../storage/backup/format.ts";
import { createProgressReporter } from "./progress.ts";
import { serveStorageTask } from "./serve_task.ts";

/** The backup is written to `temporaryFile`, and gets the name `file` once it is complete and flushed. */
export interface BackupRequest {
  file: string;
  temporaryFile: string;
  origins: PluginOrigins;
}

async function writeAndFlush(bytes: AsyncIterable<Uint8Array>, path: string): Promise<void> {
  await using output = await open(path, "wx", 0o600);
  await writeFile(output, bytes);
  await output.sync();
}

/** Throws if `file` was created after the command started, where a plain rename would overwrite it. */
function publishBackup({ file, temporaryFile }: Omit<BackupRequest, "origins">): void {
  try {
    Deno.linkSync(temporaryFile, file);
  } catch {
    // Not every file system has hard links.
    Deno.openSync(file, { createNew: true, write: true, mode: 0o600 }).close();
    Deno.renameSync(temporaryFile, file);
  }
}

await serveStorageTask<BackupRequest>(async (db, { file, temporaryFile, origins }) => {
  addEventListener("unload", () => rmSync(temporaryFile, { force: true }));
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    Deno.addSignalListener(signal, () => Deno.exit(1));
  }
  const progress = createProgressReporter("Backing up");
  try {
    await exportBackup(db, (bytes) => writeAndFlush(bytes, temporaryFile), progress.onRow, origins);
    publishBackup({ file, temporaryFile });
  } catch (error) {
    progress.finish();
    const reason = error instanceof Deno.errors.AlreadyExists
      ? `${file} exists already.`
      : getErrorMessage(error);
    throw new Error(`No backup was written. ${reason}`);
  }
  console.log(escapeControlCharacters(`Backed up ${progress.finish()} to ${file}.`));
});
