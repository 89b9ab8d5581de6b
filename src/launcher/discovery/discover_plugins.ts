import { dirname } from "node:path";
import { getErrorMessage } from "../../lib/errors.ts";
import { containsPath, resolveRealPath, statPath } from "../../lib/fs/paths.ts";
import type { PluginSpec, Scope } from "../../protocol/deployment.ts";
import { getGuardReason } from "../../protocol/guards.ts";
import type { Config, ExtensionSource } from "../config/load_config.ts";
import {
  AGENT_GRANTS,
  derivePluginName,
  parsePluginConfig,
  type PluginConfig,
} from "../config/plugin_config.ts";
import { isPluginDirectory, resolveEntryModules, scanExtensionDirectory } from "./entry_modules.ts";
import type { Project } from "./trust.ts";

/** An entry of `plugins`, or a loose extension with the default config, and its entry modules. */
export interface DiscoveredPlugin extends PluginConfig, Pick<PluginSpec, "entries" | "loadError"> {
  scope: Scope;
}

function listLooseExtensions({ scope, path }: ExtensionSource): (PluginConfig & { scope: Scope })[] {
  const isCollection = scope === "home" || scope === "project" ||
    statPath(path)?.isDirectory && !isPluginDirectory(path);
  const defaults = parsePluginConfig({ use: ".", permissions: { agent: AGENT_GRANTS } }, "/");
  return (isCollection ? scanExtensionDirectory(path) : [path])
    .map((use) => ({ ...defaults, scope, use, path: use, name: derivePluginName(use) }));
}

function resolveEntries(
  plugin: PluginConfig & { scope: Scope },
  project?: Project,
): DiscoveredPlugin {
  if (plugin.mcpServer) return { ...plugin, entries: [] };
  let { path } = plugin;
  try {
    path = resolveRealPath(path);
    // A plugin can read its whole directory, and the rest of a project may contain the user's secrets.
    if (plugin.scope === "project" && !containsPath(dirname(project!.extensions), path)) {
      throw new Error(`${plugin.use} is a symbolic link that leaves the project's .bulkhead directory.`);
    }
    const exportName = plugin.exportName ?? "install";
    return {
      ...plugin,
      path,
      entries: resolveEntryModules(path).map((path) => ({ path, exportName })),
    };
  } catch (error) {
    return { ...plugin, path, entries: [], loadError: getErrorMessage(error) };
  }
}

/** The keys by which duplicates are detected: each entry module and export, or the path if there is no entry. */
function listIdentities({ entries, path, name, mcpServer }: DiscoveredPlugin): string[] {
  // Several entries may run one server, with other arguments or grants.
  if (mcpServer) return [`\0${name}`];
  return entries.length === 0 ? [path] : entries.map((entry) => `${entry.path}\0${entry.exportName}`);
}

const isGuard = ({ permissions }: PluginConfig) =>
  getGuardReason({ scope: "record", permissions }) !== undefined;

/** The notice for a `plugin` that duplicates `first`. Throws if ignoring it would drop a setting that is enforced. */
function describeDuplicate(plugin: DiscoveredPlugin, first: DiscoveredPlugin): string {
  const serializeSettings = (candidate: DiscoveredPlugin) =>
    JSON.stringify([
      candidate.required,
      candidate.config,
      candidate.permissions,
      candidate.approve,
      candidate.tools,
      candidate.access,
    ]);
  const { configLocation, name, required, approve, tools, access } = plugin;
  // An `approve` list may use local tool names, which resolve only in the plugin that loads.
  if (
    (required || isGuard(plugin) || approve.length > 0 || tools || access) &&
    serializeSettings(plugin) !== serializeSettings(first)
  ) {
    throw new Error(
      `${configLocation}: "${name}" would not be in force, because "${first.name}" loads the same file and export; ` +
        "merge the two, or give it a copy of the file",
    );
  }
  return `${configLocation}: "${name}" is ignored where it repeats the file and export of "${first.name}".`;
}

/** Adds a suffix to each loose extension whose name is in use: `tools`, `tools-2`. */
function assignUniqueNames(discovered: DiscoveredPlugin[], configuredPlugins: PluginConfig[]): void {
  const usedNames = new Set(configuredPlugins.map(({ name }) => name));
  for (const extension of discovered.filter(({ scope }) => scope !== "record")) {
    const stem = extension.name;
    for (let suffix = 2; usedNames.has(extension.name); suffix++) extension.name = `${stem}-${suffix}`;
    usedNames.add(extension.name);
  }
}

/** Lists the plugins of every source, in load order. Pass `project` only if it is trusted. */
export function discoverPlugins(
  config: Config,
  project?: Project,
): { plugins: DiscoveredPlugin[]; notices: string[] } {
  if (!config.extensions.enabled) {
    const guards = config.plugins.filter((plugin) => plugin.enabled && isGuard(plugin))
      .map(({ configLocation, name }) => `${configLocation}: the middleware of "${name}" is not in force.`);
    return {
      plugins: [],
      notices: ["No plugin or extension is loaded, because extensions are switched off.", ...guards],
    };
  }
  const candidates = [
    ...config.extensions.sources.flatMap(listLooseExtensions),
    ...config.plugins.map((plugin) => ({ ...plugin, scope: "record" as const })),
    ...project ? listLooseExtensions({ scope: "project", path: project.extensions }) : [],
  ].map((candidate) => resolveEntries(candidate, project));

  const configuredPlugins = candidates.filter(({ scope }) => scope === "record");
  const configuredByIdentity = new Map<string, DiscoveredPlugin>();
  for (const plugin of configuredPlugins) {
    for (const identity of listIdentities(plugin)) {
      if (!configuredByIdentity.get(identity)?.enabled) configuredByIdentity.set(identity, plugin);
    }
  }
  // A config entry replaces the loose extension that it names and keeps its position, even if it is disabled.
  const orderedPlugins = new Set(
    candidates.map((candidate) =>
      candidate.scope === "record"
        ? candidate
        : configuredByIdentity.get(listIdentities(candidate)[0]!) ?? candidate
    ),
  );

  const discovered: DiscoveredPlugin[] = [];
  const notices: string[] = [];
  const loadedBy = new Map<string, DiscoveredPlugin>();
  for (const candidate of [...orderedPlugins].filter(({ enabled }) => enabled)) {
    const loaders = listIdentities(candidate).map((identity) => loadedBy.getOrInsert(identity, candidate));
    const first = loaders.find((loader) => loader !== candidate);
    if (first && candidate.scope === "record") notices.push(describeDuplicate(candidate, first));
    if (loaders.includes(candidate)) {
      discovered.push({
        ...candidate,
        entries: candidate.entries.filter((_, index) => loaders[index] === candidate),
      });
    }
  }
  assignUniqueNames(discovered, config.plugins);
  return { plugins: discovered, notices };
}
