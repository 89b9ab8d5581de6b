/** The plugin config with which `dev` and `check` run a plugin that need not be in the config file. */
import * as yaml from "yaml";
import {
  AGENT_GRANTS,
  derivePluginName,
  parsePluginConfig,
  type PluginConfig,
} from "../../launcher/config/plugin_config.ts";
import { type PackageManifest, readManifest } from "../../launcher/discovery/manifest.ts";
import { expandPath, resolveRealPath, statPath } from "../../lib/fs/paths.ts";
import type { JsonObject } from "../../lib/json/parse.ts";
import type { Permissions } from "../../protocol/deployment.ts";
import { readConfigEntries } from "../packages/config_entries.ts";
import { validatePluginConfig } from "../packages/validate_plugin.ts";
import {
  formatGrantList,
  getRequestedPermissions,
  omitEmptyPermissions,
} from "../packages/requested_permissions.ts";
import { fetchDependencies, reportUnavailableImports } from "../packages/staging.ts";
import { printLines, type Session } from "../session.ts";
import { bindConnections } from "../../launcher/config/connections.ts";
import type { ConnectionConfig } from "../../protocol/connections.ts";
import { listConnectionConfigs, resolveConnections } from "../packages/requested_connections.ts";

export interface AuthorOptions {
  yes?: boolean;
  /** Each is `KEY=VALUE`, for the plugin's `config`. */
  set?: string[];
}

function parseSettings({ set = [] }: AuthorOptions): JsonObject {
  return Object.fromEntries(set.map((setting) => {
    const [, key, value] = /^([^=]+)=(.*)$/s.exec(setting) ?? [];
    if (!key) throw new Error("--set takes KEY=VALUE.");
    // Numbers, booleans, collections and quoted strings are parsed as YAML. Any other value, such as 007, is a string.
    return [key, /^(true|false|-?(0|[1-9]\d*)(\.\d+)?|[[{"].*)$/s.test(value!) ? yaml.parse(value!) : value];
  }));
}

/** Returns the granted permissions. Access outside the temporary server needs consent, as the manifest is untrusted. */
async function promptForPermissions(
  session: Session,
  { permissions: requested }: PluginConfig,
  connections: ConnectionConfig[],
  yes = false,
): Promise<Permissions> {
  const external = { ...requested, data: false, sharedStore: false, agent: [], triggers: [] };
  const grantLines = formatGrantList("It asks for permission to:", external, connections);
  if (grantLines.length === 0) return requested;
  printLines(...grantLines);
  if (yes || await session.confirm("Grant that for this run?")) return requested;
  printLines("It runs without that. --yes grants it.");
  return { ...requested, net: [], read: [], write: [], env: [], connections: [] };
}

function createConfigFromManifest(
  path: string,
  manifest: PackageManifest | undefined,
  config: JsonObject,
): PluginConfig {
  // Without a manifest it could be a loose extension, so it gets the permissions of one.
  const permissions = manifest
    ? omitEmptyPermissions(getRequestedPermissions(manifest))
    : { agent: AGENT_GRANTS };
  const name = manifest?.name ?? derivePluginName(path);

  return {
    ...parsePluginConfig({ name, use: ".", config, permissions }, path),
    use: path,
    configLocation: manifest && "plugin.json",
  };
}

/** Uses the config file's entry for this path, with its settings and grants, or else the manifest. */
export async function resolveDevelopmentConfig(
  session: Session,
  pathArgument: string,
  options: AuthorOptions,
): Promise<PluginConfig> {
  const path = resolveRealPath(expandPath(pathArgument, Deno.cwd()));
  const isDirectory = statPath(path)?.isDirectory;
  const manifest = isDirectory ? readManifest(path) : undefined;
  const entry = (await readConfigEntries(session.hostPaths)).entries.find((entry) => entry.path === path);
  const config = { enabled: true, ...entry?.raw.config as JsonObject, ...parseSettings(options) };
  const pluginConfig = entry?.parse({ enabled: true, config }) ??
    createConfigFromManifest(path, manifest, config);
  const connections = listConnectionConfigs(
    await resolveConnections(session.hostPaths, path, pluginConfig.permissions.connections),
  );
  await validatePluginConfig(session.hostPaths, bindConnections(pluginConfig, connections));
  if (entry) {
    printLines(`It has the settings and grants of its config entry at ${pluginConfig.configLocation}.`);
  } else {
    pluginConfig.permissions = await promptForPermissions(session, pluginConfig, connections, options.yes);
    // With only temporary data to show, its page has nothing to leak, so the author can use any browser.
    const { read, write, env, connections: grantedConnections } = pluginConfig.permissions;
    if ([read, write, env, grantedConnections].flat().length === 0) pluginConfig.ui = "any_browser";
  }
  if (isDirectory) {
    reportUnavailableImports(path);
    await fetchDependencies(session, path);
  }
  return bindConnections(pluginConfig, connections);
}
