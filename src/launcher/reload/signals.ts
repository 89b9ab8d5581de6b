import { getErrorMessage } from "../../lib/errors.ts";
import type { RunningServer } from "../launch.ts";
import { answerReloadRequests, registerServer, type ReloadResponse } from "./reload_requests.ts";

/** Under `deno task` one Ctrl-C arrives twice. A signal this long after the first skips the drain. */
const FORCE_STOP_AFTER_MS = 1000;

async function reloadAndLog({ reloadConfig, log }: RunningServer): Promise<ReloadResponse> {
  try {
    const report = await reloadConfig();
    const { loaded, removed, failed, needsRestart } = report;
    log.info("reloaded", { loaded: loaded.length, removed: removed.length, failed: failed.length });
    if (needsRestart.length > 0) log.warn("some changes need a restart", { keys: needsRestart.join(", ") });
    return { report };
  } catch (error) {
    log.error("reload failed, and nothing changed", { error: getErrorMessage(error) });
    return { error: getErrorMessage(error) };
  }
}

/** Prints the server's URL, then reloads on SIGHUP until SIGTERM or SIGINT. Rejects if the gateway dies. */
export async function serveUntilStopped(running: RunningServer): Promise<void> {
  const { hostPaths, log, url, setupUrl } = running;
  let firstSignalAt: number | undefined;
  for (const signal of ["SIGTERM", "SIGINT"] as const) {
    Deno.addSignalListener(signal, () => {
      firstSignalAt ??= Date.now();
      running.stop(Date.now() - firstSignalAt > FORCE_STOP_AFTER_MS);
    });
  }
  Deno.addSignalListener("SIGHUP", () => {
    answerReloadRequests(hostPaths, () => reloadAndLog(running))
      .catch((error) => log.error("cannot answer `bulkhead reload`", { error: getErrorMessage(error) }));
  });
  await using _registration = await registerServer(hostPaths);
  log.flush();
  const setup = setupUrl ? `\nCreate the first admin at ${setupUrl}` : "";
  console.log(`Bulkhead is listening on ${url}${setup}`);
  await running.ended;
}
