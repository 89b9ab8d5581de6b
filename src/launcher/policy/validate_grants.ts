/** The grants that the launcher refuses, whatever the config says. Pure: all paths are already real paths. */
import { containsPath, pathsOverlap } from "../../lib/fs/paths.ts";
import type { Permissions } from "../../protocol/deployment.ts";
import type { PluginConfig } from "../config/plugin_config.ts";
import { coversAddress, parseAddress, parsePostgresTargets } from "./addresses.ts";
import { NETWORK_VARIABLES } from "./host_environment.ts";
import type { ProtectedPaths, ProtectedResources } from "./protected_resources.ts";
import type { McpServerSpec } from "../../protocol/mcp_server.ts";

/** A granted variable is in the process's environment, where these would reconfigure Deno or the loader. */
const RUNTIME_VARIABLE =
  /^((DENO|BULKHEAD|NPM_CONFIG|LD|DYLD)_|NODE_(?!ENV$)|(OTEL_DENO|SSLKEYLOGFILE|GLIBC_TUNABLES)$)/i;

/** Says which of `protectedPaths` overlaps `path`, if any does. */
export function getOverlapError(path: string, protectedPaths: ProtectedPaths): string | undefined {
  const [protectedPath, description] = protectedPaths.find(([other]) => pathsOverlap(path, other)) ?? [];
  if (protectedPath) {
    return `${containsPath(path, protectedPath) ? "covers" : "is inside"} ${description} (${protectedPath})`;
  }
}

function getPathError(path: string, protectedPaths: ProtectedPaths): string | undefined {
  if (path.includes(",")) return "has a comma, which Deno would read as two grants";
  return getOverlapError(path, protectedPaths);
}

function getNetError(grant: string, { storage }: ProtectedResources): string | undefined {
  const address = parseAddress(grant);
  if (!address) {
    return `is not a host, host:port or *.domain (a comma, a bare "*", a URL and "unix:" are refused)`;
  }
  const database = storage.kind === "postgres" ? parsePostgresTargets(storage.url).addresses : [];
  if (database.some((target) => coversAddress(address, parseAddress(target)!))) {
    return "covers Bulkhead's database";
  }
}

/** Why a Deno sandbox cannot be given a variable named `name`. */
export function getVariableNameError(name: string): string | undefined {
  if (!/^[A-Za-z_]\w*$/.test(name)) return `is not the name of one variable (a comma and "*" are refused)`;
  // A plugin that may read a variable may also set it, and could reach any host through a proxy of its choice.
  if (RUNTIME_VARIABLE.test(name) || NETWORK_VARIABLES.includes(name.toUpperCase())) {
    return "controls the sandbox itself";
  }
}

function getVariableValueError(
  value: string,
  { storage, connectionSecrets }: ProtectedResources,
): string | undefined {
  if (storage.kind === "postgres" && value === storage.url) return "holds the URL of Bulkhead's database";
  if (connectionSecrets.includes(value.trim())) return "holds a secret of a connection";
}

/** Why `permissions` cannot be granted, or `undefined` if they can. */
export function getGrantError(permissions: Permissions, resources: ProtectedResources): string | undefined {
  const checks = {
    net: (grant: string) => getNetError(grant, resources),
    read: (path: string) => getPathError(path, resources.secret),
    write: (path: string) =>
      getPathError(path, resources.secret) ?? getPathError(path, resources.listCodePaths()),
    env: (name: string) =>
      getVariableNameError(name) ?? getVariableValueError(resources.environment[name] ?? "", resources),
  };
  for (const kind of ["net", "read", "write", "env"] as const) {
    for (const [index, grant] of permissions[kind].entries()) {
      const error = checks[kind](grant);
      // A URL written as a host may contain a password, and NAME=value a key.
      const label = /[@=]/.test(grant) && (kind === "net" || kind === "env")
        ? `number ${index + 1}`
        : `"${grant}"`;
      if (error) return `the ${kind} grant ${label} ${error}`;
    }
  }
}

/** The same for what only an MCP server has: `permissions.execute`, the names in `env`, and the variables in its values. */
export function getServerGrantError(
  server: McpServerSpec,
  { permissions: { execute = [] }, secrets }: Pick<PluginConfig, "permissions" | "secrets">,
  resources: ProtectedResources,
): string | undefined {
  for (const path of execute) {
    const error = getOverlapError(path, resources.secret);
    if (error) return `the execute grant "${path}" ${error}`;
  }
  // A `package` server may set these variables too, like those of an `env` grant.
  for (const name of server.kind === "package" ? Object.keys(server.env) : []) {
    const error = getVariableNameError(name);
    if (error) return `the variable "${name}" in env ${error}`;
  }
  for (const [name, value] of server.kind === "url" ? [] : Object.entries(secrets)) {
    const error = getVariableValueError(value, resources);
    if (error) return `the variable "${name}" ${error}`;
  }
}

/** Why a plugin may not be located at `path`, all of which it can read. */
export function getLocationError(path: string, { secret }: ProtectedResources): string | undefined {
  const error = getPathError(path, secret);
  return error &&
    `A plugin can read its own directory, and ${path} ${error}. Move the plugin to a directory of its own.`;
}
