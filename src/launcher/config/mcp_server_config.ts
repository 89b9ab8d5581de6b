/** The entries of `mcp_servers:`. Each becomes a `PluginConfig`, so that every key of a plugin means the same here. */
import { basename, isAbsolute } from "node:path";
import * as z from "zod";
import { expandPath, resolveRealPath } from "../../lib/fs/paths.ts";
import { isObject } from "../../lib/json/parse.ts";
import { isSecureUrl } from "../../lib/loopback.ts";
import type { McpServerSpec, ServerValue } from "../../protocol/mcp_server.ts";
import type { DocumentInfo } from "./document.ts";
import { isSecretName } from "./interpolation.ts";
import { getServerPackageDirectory, type HostPaths } from "./paths.ts";
import {
  createPathSchema,
  isPluginName,
  NAME_RULE,
  parsePluginConfig,
  type PluginConfig,
} from "./plugin_config.ts";
import { bindRemoteServer } from "./remote_servers.ts";
import * as v from "./values.ts";
import { findOnPath } from "../../lib/fs/find_on_path.ts";

const KINDS = ["package", "command", "url"] as const;
/** The keys that only some kinds of server have. */
const KINDS_BY_KEY: Record<string, McpServerSpec["kind"][]> = {
  bin: ["package"],
  args: ["package", "command"],
  env: ["package", "command"],
  headers: ["url"],
  connection: ["url"],
  oauth2: ["url"],
};
/** `parsePluginConfig` parses these. */
const PLUGIN_KEYS = [
  "enabled",
  "required",
  "permissions",
  "limits",
  "isolation",
  "approve",
  "tools",
  "access",
];
const PACKAGE_SPECIFIER = /^npm:(@\w[\w.-]*\/)?\w[\w.-]*(@[\w^~][\w.+-]*)?$/;
/** They download the server when they start, which a sandbox cannot. */
const PACKAGE_RUNNERS: Record<string, string> = {
  npx: "write package: npm:NAME@VERSION instead",
  bunx: "write package: npm:NAME@VERSION instead",
  uvx: "install the server in a virtual environment, and name its executable",
};

const keysSchema = v.createSectionSchema(
  Object.fromEntries(
    [...KINDS, ...Object.keys(KINDS_BY_KEY), ...PLUGIN_KEYS].map((key) => [key, z.unknown()]),
  ),
);

const dataValueSchema = v.createSectionSchema({
  data: v.createParsedSchema(
    "a relative path inside the data directory",
    (path) => !isAbsolute(path) && !path.split("/").includes("..") && path,
  ),
});

const connectionValueSchema = v.createSectionSchema({ connection: v.identifierSchema });

/** Parses the values of one entry. `secrets` collects those that are redacted from the server's output. */
function createValueParser(keyPath: v.KeyPath) {
  const secrets: Record<string, string> = {};
  const textSchema = z.transform((raw: unknown, context) => {
    if (typeof raw === "object") return v.addIssue(context, "must be text");
    const { value, variables } = v.expandVariables(String(raw), context);
    Object.assign(secrets, variables);
    return value.includes("\0") ? v.addIssue(context, "must not contain a NUL character") : value;
  });
  const parseText = (raw: unknown, ...path: v.KeyPath) =>
    v.parseValue(textSchema, raw, [...keyPath, ...path]);
  const parseServerValue = (raw: unknown, ...path: v.KeyPath): ServerValue => {
    if (!isObject(raw)) return parseText(raw, ...path);
    return v.parseValue<ServerValue>("connection" in raw ? connectionValueSchema : dataValueSchema, raw, [
      ...keyPath,
      ...path,
    ]);
  };

  function parseMapping<Value>(
    raw: unknown,
    key: string,
    namePattern: RegExp,
    parseItem: (raw: unknown, ...path: v.KeyPath) => Value,
  ): Record<string, Value> {
    const items = Object.entries(v.parseValue(v.mappingSchema, raw, [...keyPath, key]));
    return Object.fromEntries(items.map(([name, item]) => {
      if (!namePattern.test(name)) v.throwConfigError([...keyPath, key, name], "is not a valid name");
      const value = parseItem(item, key, name);
      if (typeof value === "string" && isSecretName(name)) secrets[name] = value;
      return [name, value];
    }));
  }

  return { secrets, parseText, parseServerValue, parseMapping };
}

/** A bare name is looked up on `PATH`. A missing program is a load failure, which affects no other entry. */
export function resolveCommand(command: string, base: string): string {
  if (command.includes("/")) return expandPath(command, base);
  return findOnPath(command) ?? command;
}

function parseRemoteUrl(text: string): string | undefined {
  const url = URL.parse(text);
  return url && isSecureUrl(url) && !url.username && !url.password ? url.href : undefined;
}

function parseServer(
  entry: Record<string, unknown>,
  keyPath: v.KeyPath,
  base: string,
): { server: McpServerSpec; secrets: Record<string, string> } {
  const { secrets, parseText, parseServerValue, parseMapping } = createValueParser(keyPath);
  const parseKey = <Value>(key: string, schema: z.ZodType<Value>) =>
    v.parseValue(schema, entry[key], [...keyPath, key]);
  const [kind, ...otherKinds] = KINDS.filter((key) => entry[key] !== undefined);
  if (!kind || otherKinds.length > 0) {
    v.throwConfigError(keyPath, "needs exactly one of package, command and url");
  }
  for (const [key, kinds] of Object.entries(KINDS_BY_KEY)) {
    if (entry[key] === undefined || kinds.includes(kind)) continue;
    v.throwConfigError([...keyPath, key], `applies only to a server with ${kinds.join(" or ")}`);
  }
  if (kind === "url") {
    const expected = "an https: URL (http: only on loopback) with no user name or password";
    const url = parseKey("url", v.createParsedSchema(expected, parseRemoteUrl));
    const headers = parseMapping(entry.headers, "headers", /^[\w!#$%&'*+.^`|~-]+$/, parseText);
    const connection = parseKey("connection", v.identifierSchema.optional());
    return { server: { kind, url, headers, connection }, secrets };
  }
  const args = parseKey("args", v.createListSchema(z.unknown()))
    .map((raw, index) => parseServerValue(raw, "args", index));
  const env = parseMapping(entry.env, "env", /^[A-Za-z_]\w*$/, parseServerValue);
  if (kind === "package") {
    const specifier = parseKey(
      "package",
      v.createParsedSchema("npm:NAME@VERSION", (text) => PACKAGE_SPECIFIER.test(text) && text),
    );
    const bin = parseKey("bin", v.identifierSchema.optional());
    return { server: { kind, package: specifier, bin, args, env }, secrets };
  }
  const command = parseKey("command", v.textSchema);
  if (Object.hasOwn(PACKAGE_RUNNERS, basename(command))) {
    const advice = PACKAGE_RUNNERS[basename(command)];
    v.throwConfigError([...keyPath, "command"], `downloads its server, which a sandbox cannot; ${advice}`);
  }
  return { server: { kind, command: resolveCommand(command, base), args, env }, secrets };
}

/** Returns what listings show as the server's source, and the path of its code. */
function locateServer(
  server: McpServerSpec,
  rawUrl: unknown,
  hostPaths: HostPaths,
): Pick<PluginConfig, "use" | "path"> {
  if (server.kind === "command") return { use: server.command, path: resolveRealPath(server.command) };
  if (server.kind === "package") {
    return { use: server.package, path: getServerPackageDirectory(hostPaths, server.package) };
  }
  // A query may contain a key, and so may a path that comes from a variable.
  const use = String(rawUrl).includes("$") ? new URL(server.url).origin : server.url.split("?")[0]!;
  return { use, path: hostPaths.serverPackages };
}

/** Parses one entry of `mcp_servers:`, as it is written in YAML. Relative paths start from `base`. */
export function parseMcpServerConfig(
  name: string,
  raw: unknown,
  hostPaths: HostPaths,
  base: string,
  document?: DocumentInfo,
): PluginConfig {
  const keyPath = ["mcp_servers", name];
  if (!isPluginName(name)) v.throwConfigError(keyPath, `needs a name of ${NAME_RULE}`);
  const entry = v.parseValue(keysSchema, raw, keyPath);
  const permissionsPath = [...keyPath, "permissions"];
  const { execute: rawExecute, ...rawPermissions } = v.parseValue(
    v.mappingSchema,
    entry.permissions,
    permissionsPath,
  );
  // From `raw`, in which a key with no value is still present.
  const pluginKeys = Object.entries(raw as object).filter(([key]) => PLUGIN_KEYS.includes(key));
  const plugin = parsePluginConfig(
    {
      ...Object.fromEntries(pluginKeys),
      name,
      use: ".",
      permissions: rawPermissions,
      isolation: entry.isolation ?? "per_user",
    },
    base,
    keyPath,
    document,
  );
  // A disabled server must not require its variables.
  if (!plugin.enabled) return { ...plugin, use: name, path: hostPaths.serverPackages };

  const { server, secrets } = parseServer(entry, keyPath, base);
  const execute = v.parseValue(v.createListSchema(createPathSchema(base)), rawExecute ?? undefined, [
    ...permissionsPath,
    "execute",
  ]);
  if (execute.length > 0 && server.kind !== "command") {
    v.throwConfigError([...permissionsPath, "execute"], "applies only to a server with command");
  }
  const { read, write, data, sharedStore, agent } = plugin.permissions;
  if (agent.length > 0) v.throwConfigError([...permissionsPath, "agent"], "does not apply to an MCP server");
  const values = server.kind === "url" ? [] : [...server.args, ...Object.values(server.env)];
  const impliedConnections = values.flatMap((value) =>
    isObject(value) && "connection" in value ? value.connection : []
  );
  const connections = [...new Set([...plugin.permissions.connections, ...impliedConnections])];
  const permissions = {
    ...plugin.permissions,
    connections,
    // A server inspects a path before it writes to it.
    read: [...new Set([...read, ...write])],
    data: data || values.some((value) => isObject(value) && "data" in value),
    // The default isolation separates the users' memory. Only an explicit one, or a connection, also keeps them from sharing files.
    sharedStore: sharedStore || write.length > 0 && entry.isolation === undefined && connections.length === 0,
    ...server.kind === "command" && { execute },
  };
  // A server keeps its state in its process, so a second shared process would not have it.
  const processes = isObject(entry.limits) && entry.limits.processes ? plugin.limits.processes : 1;
  const config = {
    ...plugin,
    ...locateServer(server, entry.url, hostPaths),
    mcpServer: server,
    rawServerEntry: entry,
    secrets,
    permissions,
    limits: { ...plugin.limits, processes },
  };
  return server.kind === "url" ? bindRemoteServer(config, entry.oauth2, keyPath) : config;
}
