/**
 * The `bulkhead` command, run by the launcher's process. A command fails by throwing an error whose message is for
 * the operator.
 * @module
 */
import { CommanderError } from "@commander-js/extra-typings";
import { INSTALL_ROOT } from "../launcher/config/paths.ts";
import { getErrorMessage } from "../lib/errors.ts";
import { escapeControlCharacters } from "../lib/text/escape.ts";
import { createProgram } from "./program.ts";

/** Runs one command line, and returns the exit code. */
export async function main(args: string[]): Promise<number> {
  // `deno task` changes to the checkout. Paths and the project are relative to the user's working directory.
  const initialDirectory = Deno.env.get("INIT_CWD");
  if (initialDirectory && Deno.cwd() === INSTALL_ROOT) Deno.chdir(initialDirectory);

  try {
    await createProgram().parseAsync(args, { from: "user" });
    return Deno.exitCode;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode;
    console.error(escapeControlCharacters(getErrorMessage(error)));
    return 1;
  }
}
