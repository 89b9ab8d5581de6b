import type { Command } from "@commander-js/extra-typings";
import { type ReloadResponse, reloadServers } from "../../launcher/reload/reload_requests.ts";
import { escapeControlCharacters } from "../../lib/text/escape.ts";
import type { GetHostPaths } from "../options.ts";

function reportFailure(message: string): void {
  console.error(escapeControlCharacters(message));
  Deno.exitCode = 1;
}

function printReloadResult(response: ReloadResponse): void {
  if ("error" in response) return reportFailure(`${response.error}\nNothing was changed.`);
  const { loaded, removed, unchanged, failed, needsRestart, notices } = response.report;
  const groups = { Loaded: loaded, Removed: removed, Unchanged: unchanged, "Needs a restart": needsRestart };
  if (failed.length === 0) console.log("Reloaded.");
  for (const [title, names] of Object.entries(groups)) {
    if (names.length > 0) console.log(`${title}: ${names.join(", ")}`);
  }
  for (const notice of notices) console.error(escapeControlCharacters(notice));
  for (const { name, error, consequences } of failed) {
    reportFailure(`Failed: ${name}: ${error}`);
    for (const consequence of consequences) reportFailure(consequence);
  }
}

export function defineCommand(command: Command, getHostPaths: GetHostPaths): void {
  command.action(async () => {
    const hostPaths = getHostPaths();
    const responses = await reloadServers(hostPaths);
    if (responses.length === 0) throw new Error(`No server is running on the home ${hostPaths.home}.`);
    responses.forEach(printReloadResult);
  });
}
