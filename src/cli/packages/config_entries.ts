/** Reads and edits the `plugins:` entries without parsing the rest of the config, whose variables may be unset. */
import { writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { readDocument } from "../../launcher/config/document.ts";
import { ensureHome } from "../../launcher/config/home.ts";
import { readConfigFile } from "../../launcher/config/load_config.ts";
import type { HostPaths } from "../../launcher/config/paths.ts";
import {
  createPathSchema,
  normalizePluginName,
  parsePluginConfig,
  type PluginConfig,
} from "../../launcher/config/plugin_config.ts";
import { createListSchema, mappingSchema, parseValue } from "../../launcher/config/values.ts";
import { getErrorMessage } from "../../lib/errors.ts";
import { createPrivateDirectory } from "../../lib/fs/directories.ts";
import { replaceFile } from "../../lib/fs/replace_file.ts";
import type { JsonObject } from "../../lib/json/parse.ts";

export interface PluginConfigEntry
  extends Pick<PluginConfig, "name" | "use" | "path" | "source" | "integrity"> {
  index: number;
  /** As written, with its `$VARIABLES`. */
  raw: JsonObject;
  /** Parses the whole entry, overridden by `changes`. Throws if a variable that it references is unset. */
  parse(changes?: JsonObject): PluginConfig;
}

export interface ConfigEntries {
  text: string;
  entries: PluginConfigEntry[];
  extraPaths: string[];
  /** The `skills:` list, not validated. */
  skills: unknown;
  /** The `agents:` section, not validated. */
  agents: unknown;
  /** The `connections:` section, not validated. */
  connections: Record<string, unknown>;
  /** The `mcp_servers:` section, not validated. */
  mcpServers: Record<string, unknown>;
}

export async function readConfigEntries(hostPaths: HostPaths): Promise<ConfigEntries> {
  // YAML edits split lines at line feeds, so a lone CR is normalized.
  const text = (await readConfigFile(hostPaths)).replace(/\r(?!\n)/g, "\n");
  const base = dirname(hostPaths.configFile);
  const createEntry = (raw: Record<string, unknown>, index: number): PluginConfigEntry => {
    const keyPath = ["plugins", index];
    const { name, use, source, integrity } = raw;
    const parse = (changes = {}) =>
      readDocument(
        text,
        hostPaths.configFile,
        (_, info) => parsePluginConfig({ ...raw, ...changes }, base, keyPath, info),
      );
    return { ...parsePluginConfig({ name, use, source, integrity }, base, keyPath), index, raw, parse };
  };
  return readDocument(text, hostPaths.configFile, (value) => {
    const { plugins, extensions, skills, agents, connections, mcp_servers } = parseValue(
      mappingSchema,
      value,
    );
    const paths = parseValue(mappingSchema, extensions ?? {}, ["extensions"]).extra_paths;
    return {
      text,
      skills,
      agents,
      connections: parseValue(mappingSchema, connections ?? {}, ["connections"]),
      mcpServers: parseValue(mappingSchema, mcp_servers ?? {}, ["mcp_servers"]),
      entries: parseValue(createListSchema(mappingSchema), plugins ?? [], ["plugins"]).map(createEntry),
      extraPaths: parseValue(createListSchema(createPathSchema(base)), paths ?? [], [
        "extensions",
        "extra_paths",
      ]),
    };
  });
}

export function findConfigEntry({ entries }: ConfigEntries, name: string): PluginConfigEntry | undefined {
  return entries.find((entry) => normalizePluginName(entry.name) === normalizePluginName(name));
}

/** Returns the key of `mcp_servers:` that equals `name`, ignoring case. */
export function findServerName({ mcpServers }: ConfigEntries, name: string): string | undefined {
  return Object.keys(mcpServers).find((key) => normalizePluginName(key) === normalizePluginName(name));
}

export function requireConfigEntry(config: ConfigEntries, name: string): PluginConfigEntry {
  const entry = findConfigEntry(config, name);
  if (!entry) throw new Error(`No plugin is named "${name}". "bulkhead plugins list" shows the names.`);
  return entry;
}

/** Replaces the config atomically. Preserves its mode, owner and byte order mark, and a symbolic link to it. */
async function replaceConfig(configFile: string, text: string): Promise<void> {
  const path = await Deno.realPath(configFile);
  const { mode, uid, gid } = await Deno.stat(path);
  const byteOrderMark = (await Deno.readTextFile(path)).startsWith("\ufeff") ? "\ufeff" : "";
  try {
    await replaceFile(path, async (temporaryPath) => {
      await writeFile(temporaryPath, byteOrderMark + text, { mode: 0o600, flush: true });
      await Deno.chown(temporaryPath, uid, gid);
      await Deno.chmod(temporaryPath, mode! & 0o7777);
    });
  } catch (error) {
    throw new Error(`Cannot write ${configFile}: ${getErrorMessage(error)}`);
  }
}

/** Calls `update` with the current entries, under an exclusive lock on the home. */
export async function updateConfigEntries<Result>(
  hostPaths: HostPaths,
  update: (current: ConfigEntries, save: (text: string) => Promise<void>) => Promise<Result>,
): Promise<Result> {
  await createPrivateDirectory(hostPaths.home);
  // Lock the directory, because each save replaces the file.
  using home = await Deno.open(hostPaths.home);
  await home.lock(true);
  await ensureHome(hostPaths);
  return await update(
    await readConfigEntries(hostPaths),
    (text) => replaceConfig(hostPaths.configFile, text),
  );
}
