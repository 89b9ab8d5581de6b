/**
 * The launcher never opens the database. For a command that needs it, `runStorageTask` starts one of the `*_main.ts`
 * files of this directory as a child process. The launcher imports only types from here.
 * @module
 */
import { getErrorMessage } from "../../lib/errors.ts";
import { escapeControlCharacters } from "../../lib/text/escape.ts";
import type { StorageConfig } from "../../protocol/deployment.ts";
import type { Driver } from "../../storage/driver.ts";
import { openDatabase } from "../../storage/open_database.ts";

/** Longer than the gateway's, because one write here may delete all of a user's or a plugin's data. */
const DATABASE_TIMEOUT_SECONDS = 300;

/** Passes the request on stdin to `handleRequest`. If that throws, prints the error and sets exit code 1. */
export async function serveStorageTask<Request>(
  handleRequest: (db: Driver, request: Request) => Promise<void>,
): Promise<void> {
  try {
    const input: { storage: StorageConfig; request: Request } = await new Response(Deno.stdin.readable)
      .json();
    await using db = await openDatabase(input.storage, DATABASE_TIMEOUT_SECONDS);
    await handleRequest(db, input.request);
  } catch (error) {
    console.error(escapeControlCharacters(getErrorMessage(error)));
    Deno.exitCode = 1;
  }
}
