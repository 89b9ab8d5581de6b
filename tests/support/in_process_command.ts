/** For unit tests: runs a command of `src/cli/commands/` in the test's own process, against a scratch home. */
import { join } from "node:path";
import { Command } from "@commander-js/extra-typings";
import { resolvePaths } from "../../src/launcher/config/paths.ts";

/** Resolves to what `run` prints with `console.log`, and to the `error` that it throws, if any. */
export async function captureOutput(run) {
  const { log } = console;
  let stdout = "";
  console.log = (text) => stdout += `${text}\n`;
  try {
    await run();
    return { stdout, error: undefined };
  } catch (error) {
    return { stdout, error };
  } finally {
    console.log = log;
  }
}

/** `args` are the words after the command's name. Resolves like `captureOutput`. */
export function runCommand(defineCommand, home, args) {
  const configFile = join(home.path, "config.yaml");
  const command = new Command().exitOverride();
  defineCommand(command, () => resolvePaths({ home: home.path, configFile, cache: home.env.BULKHEAD_CACHE }));
  return captureOutput(() => command.parseAsync(args, { from: "user" }));
}
