import { dirname } from "node:path";
import * as z from "zod";
import { getErrorMessage } from "../../lib/errors.ts";
import { decodeUtf8, isObject } from "../../lib/json/parse.ts";
import type { ConnectionConfig } from "../../protocol/connections.ts";
import type { Deployment, GatewayConfig, Scope, StorageConfig } from "../../protocol/deployment.ts";
import { budgetsSchema, eventsSchema } from "./budgets.ts";
import { bindConnections, connectionsSchema, listAllConnections } from "./connections.ts";
import { readDocument } from "./document.ts";
import { needsStarterConfig, STARTER_CONFIG } from "./home.ts";
import { assignAgentModels, listModels, modelSchema, modelsSchema } from "./models.ts";
import type { HostPaths } from "./paths.ts";
import {
  createPathSchema,
  normalizePluginName,
  parsePluginConfigs,
  type PluginConfig,
} from "./plugin_config.ts";
import * as sections from "./sections.ts";
import * as v from "./values.ts";
import { parseMcpServerConfig } from "./mcp_server_config.ts";

/** A file or directory of loose extensions, by its real path. */
export interface ExtensionSource {
  scope: Exclude<Scope, "record">;
  path: string;
}

export interface Config extends Pick<GatewayConfig, "server" | "auth" | "storage" | "limits"> {
  hostPaths: HostPaths;
  models: Deployment["models"];
  agents: Deployment["agents"];
  budgets: z.output<typeof budgetsSchema>;
  events: z.output<typeof eventsSchema>;
  /** The real paths of skills, or of directories of skills. */
  skills: string[];
  /** `sources` are those that load before the entries of `plugins`, in order. */
  extensions: { enabled: boolean; trust: "ask" | "always" | "never"; sources: ExtensionSource[] };
  sandbox: z.output<typeof sections.sandboxSchema>;
  connections: ConnectionConfig[];
  /** The entries of `plugins:`, and then those of `mcp_servers:`. */
  plugins: PluginConfig[];
}

/** Command-line options that override the file. */
export interface Overrides {
  port?: string | number;
  host?: string;
  extension?: string[];
}

/** Every top-level key is named wherever the file is read, or a misspelt `storage` would silently mean SQLite. */
function createFileSchema<Shape extends Record<string, z.ZodType>>(hostPaths: HostPaths, shape: Shape) {
  const unparsedSchema = z.unknown();
  const storage = sections.storageSchema.transform(({ url }): StorageConfig =>
    url ? { kind: "postgres", url } : { kind: "sqlite", dir: hostPaths.database }
  );
  const unparsedSections = {
    server: unparsedSchema,
    auth: unparsedSchema,
    model: unparsedSchema,
    models: unparsedSchema,
    agents: unparsedSchema,
    budgets: unparsedSchema,
    events: unparsedSchema,
    skills: unparsedSchema,
    extensions: unparsedSchema,
    sandbox: unparsedSchema,
    limits: unparsedSchema,
    connections: unparsedSchema,
    plugins: unparsedSchema,
    mcpServers: unparsedSchema,
  };
  return v.createSectionSchema({ ...unparsedSections as Record<never, never>, storage, ...shape });
}

/** `serverPath` is the key of the last of `plugins`, if that is an MCP server. */
function assertUniqueNames(plugins: PluginConfig[], serverPath?: v.KeyPath): void {
  const pluginsByName = new Map<string, PluginConfig>();
  for (const [index, plugin] of plugins.entries()) {
    const key = normalizePluginName(plugin.name);
    const duplicate = pluginsByName.get(key);
    if (duplicate) {
      throw new v.ConfigError(
        serverPath ?? ["plugins", index],
        `${
          serverPath?.join(".") ?? `plugins[${index}]`
        } has a duplicate name: "${duplicate.name}" is taken by ${duplicate.configLocation}; set another name`,
      );
    }
    pluginsByName.set(key, plugin);
  }
}

/** Parses the text of a config file. Throws `file:line: message` for the first error. */
export function parseConfig(text: string, hostPaths: HostPaths): Config {
  const base = dirname(hostPaths.configFile);
  return readDocument(text, hostPaths.configFile, (value, info) => {
    const schema = createFileSchema(hostPaths, {
      server: sections.serverSchema,
      auth: sections.authSchema,
      model: modelSchema.optional(),
      models: modelsSchema,
      agents: sections.agentsSchema,
      budgets: budgetsSchema,
      events: eventsSchema,
      skills: v.createListSchema(createPathSchema(base)),
      extensions: v.createSectionSchema({
        enabled: v.booleanSchema.default(true),
        trust: sections.trustSchema.default("ask"),
        extraPaths: v.createListSchema(createPathSchema(base)),
      }),
      sandbox: sections.sandboxSchema,
      limits: sections.userLimitsSchema,
      connections: connectionsSchema,
      plugins: v.createListSchema(v.mappingSchema),
      mcpServers: v.mappingSchema,
    });
    const { extensions: { extraPaths, ...extensionSettings }, model, mcpServers, ...config } = v.parseValue(
      schema,
      value,
    );
    const models = listModels(model, config.models);
    const agents = assignAgentModels(config.agents, models);
    const plugins = parsePluginConfigs(config.plugins, base, info)
      .map((plugin, index) => bindConnections(plugin, config.connections, ["plugins", index]));
    assertUniqueNames(plugins);
    for (const [name, entry] of Object.entries(mcpServers)) {
      const server = parseMcpServerConfig(name, entry, hostPaths, base, info);
      plugins.push(bindConnections(server, config.connections, ["mcp_servers", name]));
      assertUniqueNames(plugins, ["mcp_servers", name]);
    }
    const sources: ExtensionSource[] = [
      { scope: "home", path: hostPaths.extensions },
      ...extraPaths.map((path) => ({ scope: "extra_paths" as const, path })),
    ];
    return { ...config, models, agents, plugins, hostPaths, extensions: { ...extensionSettings, sources } };
  });
}

export async function readConfigFile(hostPaths: HostPaths): Promise<string> {
  if (needsStarterConfig(hostPaths)) return STARTER_CONFIG;
  const bytes = await Deno.readFile(hostPaths.configFile).catch((error) => {
    throw new Error(`Cannot read the config file: ${getErrorMessage(error)}`);
  });
  try {
    return decodeUtf8(bytes);
  } catch {
    throw new Error(`${hostPaths.configFile}: this file is not UTF-8; save it as UTF-8`);
  }
}

/** Reads the config file, then applies environment variables and `overrides`. Writes nothing. */
export async function loadConfig(hostPaths: HostPaths, overrides: Overrides = {}): Promise<Config> {
  const config = parseConfig(await readConfigFile(hostPaths), hostPaths);
  const { server, extensions } = config;
  const applyOverride = <T>(current: T, schema: z.ZodType<T>, name: string, value: unknown) =>
    value === undefined ? current : v.parseValue(schema, value, [name]);
  const applyVariable = <T>(current: T, schema: z.ZodType<T>, name: string) =>
    applyOverride(current, schema, name, Deno.env.get(name) || undefined);

  server.host = applyOverride(server.host, sections.hostSchema, "--host", overrides.host);
  server.port = applyOverride(
    applyVariable(server.port, sections.portSchema, "PORT"),
    sections.portSchema,
    "--port",
    overrides.port,
  );
  extensions.enabled = applyVariable(extensions.enabled, v.booleanSchema, "BULKHEAD_EXTENSIONS");
  extensions.trust = applyVariable(extensions.trust, sections.trustSchema, "BULKHEAD_EXTENSIONS_TRUST");
  for (const path of overrides.extension ?? []) {
    extensions.sources.push({
      scope: "command_line",
      path: v.parseValue(createPathSchema(Deno.cwd()), path, ["--extension"]),
    });
  }
  return config;
}

/** Only the models, so that checking them does not need the variables of any other section. */
export async function loadModelsConfig(hostPaths: HostPaths): Promise<Config["models"]> {
  const schema = createFileSchema(hostPaths, {
    storage: z.unknown(),
    model: modelSchema.optional(),
    models: modelsSchema,
  });
  return readDocument(await readConfigFile(hostPaths), hostPaths.configFile, (value) => {
    const { model, models } = v.parseValue(schema, value);
    return listModels(model, models);
  });
}

/** Only `storage:` and what defines connections, so that saving a credential does not need the other sections' variables. */
export async function loadConnectionsConfig(
  hostPaths: HostPaths,
): Promise<Pick<Config, "hostPaths" | "storage" | "connections">> {
  const schema = createFileSchema(hostPaths, { connections: connectionsSchema, mcpServers: v.mappingSchema });
  return readDocument(await readConfigFile(hostPaths), hostPaths.configFile, (value) => {
    const { storage, connections, mcpServers } = v.parseValue(schema, value);
    const plugins = Object.entries(mcpServers).filter(([, entry]) => isObject(entry) && "url" in entry)
      .map(([name, entry]) => parseMcpServerConfig(name, entry, hostPaths, dirname(hostPaths.configFile)));
    return { hostPaths, storage, connections: listAllConnections({ connections, plugins }) };
  });
}

/** Only `storage:`, so that managing accounts and backups does not need the model's or the plugins' variables. */
export async function loadStorageConfig(
  hostPaths: HostPaths,
): Promise<Pick<Config, "hostPaths" | "storage">> {
  const { storage } = readDocument(
    await readConfigFile(hostPaths),
    hostPaths.configFile,
    (value) => v.parseValue(createFileSchema(hostPaths, {}), value),
  );
  return { hostPaths, storage };
}

/** Like `loadStorageConfig`, with `auth.tokens`. The other keys of `auth` may need variables that are not set. */
export async function loadTokensConfig(
  hostPaths: HostPaths,
): Promise<Pick<Config, "hostPaths" | "storage"> & { policy: Config["auth"]["tokens"] }> {
  return readDocument(await readConfigFile(hostPaths), hostPaths.configFile, (value) => {
    const schema = createFileSchema(hostPaths, { auth: v.mappingSchema });
    const { storage, auth } = v.parseValue(schema, value);
    const policy = v.parseValue(sections.tokenPolicySchema, auth.tokens ?? undefined, ["auth", "tokens"]);
    return { hostPaths, storage, policy };
  });
}
