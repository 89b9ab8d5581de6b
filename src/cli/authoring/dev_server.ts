/** A server for one plugin, on loopback and with temporary data, that reloads it on save. */
import { dirname, relative } from "node:path";
import { readLogFormat } from "../../launcher/config/gateway_settings.ts";
import { type Config, loadConfig } from "../../launcher/config/load_config.ts";
import { NON_SOURCE_PATH } from "../../launcher/discovery/file_names.ts";
import type { RunningServer } from "../../launcher/launch.ts";
import { runStorageTask } from "../../launcher/processes/storage_task.ts";
import { serveUntilStopped } from "../../launcher/reload/signals.ts";
import { SYSTEM_CLOCK, waitForDelay } from "../../lib/async/clock.ts";
import { getErrorMessage } from "../../lib/errors.ts";
import { containsPath } from "../../lib/fs/paths.ts";
import type { LoadReport } from "../../protocol/ipc/control.ts";
import { createIsolatedConfig } from "../packages/dry_run.ts";
import { awaitUnlessInterrupted, printLines, type Session } from "../session.ts";
import { startServer } from "../start_server.ts";
import { describeTriggers } from "./describe_triggers.ts";
import { type AuthorOptions, resolveDevelopmentConfig } from "./development_config.ts";
import { listDevelopmentConnections } from "./development_connections.ts";
import { CONNECTIONS_PAGE_PATH } from "../../protocol/http/connections.ts";

/** An editor emits several file system events for one save. */
const DEBOUNCE_MS = 10;
const TOKENS_TASK = new URL("../tasks/tokens_main.ts", import.meta.url);

/** Calls `onSave` after `path` or a file in it changes, once for all changes made during the previous call. */
function watchSaves(path: string, onSave: (changed: string[]) => Promise<void>): Disposable {
  const isDirectory = Deno.statSync(path).isDirectory;
  // Editors save by renaming a new file over the old, which would end a watch on the file itself.
  const watcher = Deno.watchFs(isDirectory ? path : dirname(path), { recursive: isDirectory });
  const isSourcePath = (changed: string) =>
    containsPath(path, changed) && !NON_SOURCE_PATH.test(relative(path, changed));
  const pendingPaths: string[] = [];
  let queue = Promise.resolve();
  (async () => {
    for await (const { kind, paths } of watcher) {
      const changed = kind === "access" ? undefined : paths.find(isSourcePath);
      if (!changed || pendingPaths.push(changed) > 1) continue;
      queue = queue.then(async () => {
        await waitForDelay(SYSTEM_CLOCK, DEBOUNCE_MS);
        await onSave(pendingPaths.splice(0));
      });
    }
  })();
  return watcher;
}

/** Prints only the first line of the error; the log has its stack. */
function printLoadFailure({ failed: [failure] }: LoadReport): void {
  if (failure) {
    printLines(`${failure.name} does not load: ${failure.error.split("\n")[0]}`, "Save a fix to try again.");
  }
}

async function reloadPlugin(running: RunningServer, changed: string[], config: Config): Promise<void> {
  if (changed.some((path) => path.includes("/plugin.json"))) {
    printLines("New permissions apply when you start dev again.");
  }
  const startedAt = performance.now();
  try {
    const report = await running.reloadConfig();
    running.log.flush();
    printLoadFailure(report);
    if (report.loaded[0]) {
      printLines(`Reloaded ${report.loaded[0]} in ${Math.round(performance.now() - startedAt)} ms.`);
      printLines(...await describeTriggers(config, running.url));
    }
  } catch (error) {
    printLines(`Cannot reload: ${getErrorMessage(error)}`);
  }
}

async function printCredentials(config: Config): Promise<void> {
  printLines(
    `Sign in as admin, with the password ${config.auth.firstAdminPassword}`,
    'For "Authorization: Bearer", use this token:',
  );
  const token = { name: "dev", expiresInDays: null, preApproved: true };
  await runStorageTask(config, TOKENS_TASK, {
    action: "create",
    user: "admin",
    token,
    policy: config.auth.tokens,
  });
}

export async function runDevServer(
  session: Session,
  path: string,
  options: AuthorOptions & { port?: string },
) {
  const operatorConfig = await loadConfig(session.hostPaths, { port: options.port });
  const { server, models, agents, skills } = operatorConfig;
  const pluginConfig = await resolveDevelopmentConfig(session, path, options);
  const connections = await listDevelopmentConnections(operatorConfig, pluginConfig);
  const config = { ...createIsolatedConfig(session, pluginConfig), models, agents, skills, connections };
  config.server.port = server.port;
  config.auth.firstAdminPassword = crypto.getRandomValues(new Uint8Array(12)).toHex();
  // Default to the text format even on a pipe, so that stack traces are readable.
  const logFormat = readLogFormat("text");

  const launched = startServer({
    loadConfig: () => Promise.resolve(config),
    isSinglePlugin: true,
    logFormat,
  });
  // Watching starts now, so that a save during start-up is not missed.
  using _watcher = watchSaves(
    pluginConfig.path,
    (changed) => launched.then((running) => reloadPlugin(running, changed, config), () => {}),
  );
  const running = await awaitUnlessInterrupted(session, launched);
  await printCredentials(config);
  session.signal.throwIfAborted();
  printLoadFailure(running.report);
  printLines(...await describeTriggers(config, running.url));
  for (const { name } of connections.filter(({ hasConfiguredValue }) => !hasConfiguredValue)) {
    printLines(`Connect "${name}" at ${running.url}${CONNECTIONS_PAGE_PATH}`);
  }
  await serveUntilStopped(running);
}
