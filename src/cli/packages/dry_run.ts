/** Loads one plugin in the launcher's own sandbox, isolated from the operator's data. */
import { join } from "node:path";
import { type Config, parseConfig } from "../../launcher/config/load_config.ts";
import type { PluginConfig } from "../../launcher/config/plugin_config.ts";
import { readLoadState } from "../../launcher/reload/load_state.ts";
import { awaitUnlessInterrupted, type Session } from "../session.ts";
import { startServer } from "../start_server.ts";
import { parseConnection } from "./requested_connections.ts";

/** Default settings and no plugin but `pluginConfig`, with a temporary database and `dataDir`. */
export function createIsolatedConfig(session: Session, pluginConfig: PluginConfig): Config {
  const directory = session.createTempDirectory(`server-${crypto.randomUUID().slice(0, 8)}`);
  const [database, data, run] = [join(directory, "db"), join(directory, "data"), join(directory, "run")];
  return {
    ...parseConfig("", {
      ...session.hostPaths,
      database,
      databaseMarkers: directory,
      data,
      run,
      loadState: join(directory, "load-state"),
      secretKey: join(directory, "secret.key"),
    }),
    extensions: { enabled: true, trust: "never", sources: [] },
    // With no credential, so that code on trial cannot act for anyone.
    connections: (pluginConfig.grantedConnections ?? []).filter(({ name }) =>
      !pluginConfig.implicitConnections?.some((implicit) => implicit.name === name)
    ).map(({ name, ...fields }) => parseConnection(name, fields)),
    // A remote server that is not required loads in the background, where a failure is only retried.
    plugins: [{ ...pluginConfig, enabled: true, required: pluginConfig.mcpServer?.kind === "url" }],
  };
}

/** Loads the plugin in a sandbox and stops it again. */
export async function loadInIsolation(session: Session, pluginConfig: PluginConfig) {
  const config = createIsolatedConfig(session, pluginConfig);
  let log = "";
  const running = await awaitUnlessInterrupted(
    session,
    startServer({
      loadConfig: () => Promise.resolve(config),
      isSinglePlugin: true,
      // This log is shown to a person, whatever the server's format is.
      logFormat: "text",
      terminal: { preApproved: false },
      writeLog: (text) => log += text,
    }),
  );
  await awaitUnlessInterrupted(session, running.stop());
  const [failure] = running.report.failed;
  return { log, failure, outcome: readLoadState(config.hostPaths)!.get(pluginConfig.name)! };
}

/** Returns the log of `loadInIsolation`, or throws it if the plugin does not load. */
export async function dryRunPlugin(session: Session, pluginConfig: PluginConfig): Promise<string> {
  const { log, failure } = await loadInIsolation(session, pluginConfig);
  if (failure) throw new Error(`${log}${pluginConfig.name} does not load: ${failure.error}`);
  return log;
}
