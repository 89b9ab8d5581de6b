/** Checks one entry against the rest of the operator's config, whose variables may be unset in this process. */
import { dirname } from "node:path";
import { connectionsSchema } from "../../launcher/config/connections.ts";
import { loadStorageConfig, parseConfig } from "../../launcher/config/load_config.ts";
import { resolveCommand } from "../../launcher/config/mcp_server_config.ts";
import type { HostPaths } from "../../launcher/config/paths.ts";
import { createPathSchema, type PluginConfig } from "../../launcher/config/plugin_config.ts";
import { booleanSchema, textSchema } from "../../launcher/config/values.ts";
import { planDeployment } from "../../launcher/plan_deployment.ts";
import { pathsOverlap, resolveRealPath, statPath } from "../../lib/fs/paths.ts";
import { isObject } from "../../lib/json/parse.ts";
import { type ConfigEntries, readConfigEntries } from "./config_entries.ts";

/** Omits the items of `list` that are invalid, or that need an unset variable. */
function parsePaths(list: unknown, base: string): string[] {
  return Array.isArray(list) ? list.flatMap((item) => createPathSchema(base).safeParse(item).data ?? []) : [];
}

/** The programs of each enabled entry, and the paths that it may change. */
function listEntryPaths({ entries, mcpServers }: ConfigEntries, base: string) {
  return [...entries.map(({ name, raw }) => [name, raw] as const), ...Object.entries(mcpServers)]
    .flatMap(([name, raw]) => {
      if (!isObject(raw) || booleanSchema.safeParse(raw.enabled ?? true).data === false) return [];
      const { execute, write } = isObject(raw.permissions) ? raw.permissions : { execute: [], write: [] };
      const command = textSchema.safeParse(raw.command).data;
      const commandPaths = command ? [resolveRealPath(resolveCommand(command, base))] : [];
      return {
        name,
        programs: [...commandPaths, ...parsePaths(execute, base)],
        write: parsePaths(write, base),
      };
    });
}

/** Throws if the operator's server would reject the plugin's grants or its path. Runs no plugin code. */
export async function validatePluginConfig(hostPaths: HostPaths, pluginConfig: PluginConfig): Promise<void> {
  const current = await readConfigEntries(hostPaths);
  const base = dirname(hostPaths.configFile);
  const entryPaths = listEntryPaths(current, base);
  const config = { ...parseConfig("", hostPaths), ...await loadStorageConfig(hostPaths) };
  config.extensions.sources.push(
    ...current.extraPaths.map((path) => ({ scope: "extra_paths" as const, path })),
  );
  config.skills = parsePaths(current.skills, base).filter(statPath);
  // For their secrets, which no `env` grant may reveal.
  config.connections = Object.entries(current.connections)
    .flatMap(([name, raw]) => connectionsSchema.safeParse({ [name]: raw }).data ?? []);
  // The other entries are included only for their code, which no write grant may cover.
  const others = [
    ...current.entries.map(({ path }) => path),
    ...entryPaths.flatMap(({ programs }) => programs),
  ]
    .map((path) => ({ ...pluginConfig, path, enabled: false }));
  config.plugins = [...others, { ...pluginConfig, enabled: true }];
  const { plugins } = (await planDeployment(config)).deployment;
  const loadError = plugins.find(({ scope }) => scope === "record")?.loadError;
  if (loadError) throw new Error(loadError);
  if (pluginConfig.mcpServer?.kind !== "command") return;
  for (const program of [pluginConfig.path, ...pluginConfig.permissions.execute ?? []]) {
    const writer = entryPaths.find(({ write }) => write.some((path) => pathsOverlap(path, program)));
    if (writer) {
      throw new Error(
        `${program} overlaps a write grant of "${writer.name}"; move the program, or narrow that grant`,
      );
    }
  }
}
