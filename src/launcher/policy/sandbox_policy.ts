/**
 * What a plugin's sandbox may do. Start here to learn what confines a plugin.
 *
 * A sandbox is a Deno process that runs one plugin. Whatever its `SandboxPolicy` does not list is denied, and no
 * policy can list subprocesses, FFI, system information or remote imports.
 *
 * 1. `validate_grants.ts` refuses grants that reach Bulkhead's own resources (`protected_resources.ts`).
 * 2. `createSandboxPolicy` adds what every sandbox needs to the remaining grants.
 * 3. `../isolation/deno_flags.ts` turns the policy into Deno's arguments, and `../isolation/sandbox_directory.ts`
 *    covers what those cannot: symbolic links, Deno's own cache, and disk usage.
 * 4. `describe_permissions.ts` turns the same policy into the text of `audit` and the install prompt.
 * @module
 */
import { join } from "node:path";
import { statPath } from "../../lib/fs/paths.ts";
import type { Permissions, PluginSpec } from "../../protocol/deployment.ts";
import type { Limits } from "../../protocol/limits.ts";
import { assertUserId, getUserDirectory } from "../../protocol/user_directories.ts";
import { getIpcSocketPath } from "../config/paths.ts";
import type { PluginConfig } from "../config/plugin_config.ts";
import { hasDependencyFile } from "../discovery/entry_modules.ts";
import { getUrlAddress } from "./addresses.ts";
import { createEgressPolicy, type EgressPolicy, listConnectionOrigins } from "./egress_policy.ts";
import {
  CA_FILE_VARIABLES,
  type Environment,
  type HostEnvironment,
  pickNetworkVariables,
  pickVariables,
} from "./host_environment.ts";
import type { McpServerSpec, PackageServer } from "../../protocol/mcp_server.ts";

/** Plain data, with real paths. */
export interface SandboxPolicy {
  /** What the operator granted. The gateway enforces `agent` and `sharedStore`, and Deno the rest. */
  grants: Permissions;
  /** Readable: the plugin's directory, or its one file. With `integrity`, it starts only if the digest matches. */
  code: { path: string; isDirectory: boolean; integrity?: string };
  /** Readable: the bundled watchdog, Worker and SDK. */
  runtimeDirectory: string;
  /** Whether it may import the npm packages in its own lock file. */
  usesNpm: boolean;
  /** Readable: those packages. `NPM_PACKAGES_PLACEHOLDER` until they are fetched, and absent if there are none. */
  packagesDirectory?: string;
  /** Readable and writable: its private directory, with the `data` grant. */
  dataDirectory?: string;
  /** The gateway's Unix socket. The sandbox's runtime connects to it before any plugin code runs. */
  ipcSocket: string;
  /** If it is set, the sandbox has no direct network access: the proxy enforces `net` and `connections`. */
  egress?: EgressPolicy;
  /** The operator's additional CA certificates, which its TLS connections trust. */
  caFiles: string[];
  /** The variables that its process inherits. Plugin code can read only those in `grants.env`. */
  environment: Environment;
  /** The launcher measures memory, background CPU and storage. The gateway enforces the rest. */
  limits: Limits;
  /** With `per_user`, a process serves one user, and has that user's own `dataDirectory`. */
  isolation: PluginSpec["isolation"];
  /** Whether its browser code runs in a sandboxed iframe, or in the page with the user's session. */
  ui: PluginSpec["ui"];
  /** The MCP server that it runs. A `command` is not run by Deno, so only the kernel rules confine it. */
  mcpServer?: McpServerSpec;
}

/** Paths, addresses and variable names, by Deno permission. */
export type Access = Partial<Record<"read" | "write" | "net" | "env", string[]>>;

const NPM_PACKAGES_PLACEHOLDER = "<npm-packages>";

/** Whether the sandbox opens IP sockets itself. */
export function hasDirectNetwork({ grants, egress }: Pick<SandboxPolicy, "grants" | "egress">): boolean {
  return grants.net.length > 0 && !egress;
}

/** The grants of `plugin` must have passed `getGrantError`, and its path `getLocationError`. */
export function createSandboxPolicy(
  { hostPaths, environment }: HostEnvironment,
  plugin: PluginConfig & Pick<PluginSpec, "scope">,
  runtimeDirectory: string,
): SandboxPolicy {
  const { name, scope, path, integrity, permissions: grants, limits, isolation, ui } = plugin;
  // Only a config entry can cause downloads. A loose extension cannot.
  const { mcpServer } = plugin;
  const usesNpm = mcpServer ? mcpServer.kind === "package" : scope === "record" && hasDependencyFile(path);
  const egress = createEgressPolicy(plugin);
  const hasNetwork = hasDirectNetwork({ grants, egress });
  return {
    grants,
    code: { path, isDirectory: statPath(path)?.isDirectory === true, integrity },
    runtimeDirectory,
    usesNpm,
    packagesDirectory: usesNpm ? NPM_PACKAGES_PLACEHOLDER : undefined,
    dataDirectory: grants.data ? join(hostPaths.data, name) : undefined,
    ipcSocket: getIpcSocketPath(hostPaths),
    egress,
    caFiles: hasNetwork || egress && mcpServer?.kind === "command"
      ? Object.values(pickVariables(environment, CA_FILE_VARIABLES)).filter(Boolean)
      : [],
    environment: {
      // With `NODE_EXTRA_CA_CERTS` set, `node:https` needs a sys permission that Deno cannot grant separately.
      ...hasNetwork && pickNetworkVariables(environment, CA_FILE_VARIABLES),
      ...pickVariables(environment, ["TZ", ...grants.env]),
    },
    limits,
    isolation,
    ui,
    mcpServer,
  };
}

/** The policy of the process that serves `userId`. Throws if the id is invalid, or the plugin is not `per_user`. */
export function createUserPolicy(policy: SandboxPolicy, userId: string): SandboxPolicy {
  assertUserId(userId);
  if (policy.isolation !== "per_user") throw new Error("A process has a user only with isolation: per_user.");
  return { ...policy, dataDirectory: policy.dataDirectory && getUserDirectory(policy.dataDirectory, userId) };
}

/** Deno checks all three permissions for a Unix socket. */
export function getSocketAccess(path: string): Access {
  return { read: [path], write: [path], net: [`unix:${path}`] };
}

/** The variables that the sandbox sets before it runs `server`. */
function listServerVariables({ env }: PackageServer, dataDirectory?: string): string[] {
  return [...Object.keys(env), ...dataDirectory ? ["HOME", "TMPDIR"] : []];
}

/** Every path, address and variable that the sandbox may access, whether granted or implied. */
export function listSandboxAccess(policy: SandboxPolicy): Access[] {
  const { runtimeDirectory, code, dataDirectory, packagesDirectory, egress } = policy;
  return [
    { read: [runtimeDirectory, code.path] },
    dataDirectory ? { read: [dataDirectory], write: [dataDirectory] } : {},
    packagesDirectory ? { read: [packagesDirectory] } : {},
    policy.grants,
    policy.mcpServer?.kind === "package" ? { env: listServerVariables(policy.mcpServer, dataDirectory) } : {},
    getSocketAccess(policy.ipcSocket),
    // Deno checks the target of a request that goes through a proxy too.
    { net: listConnectionOrigins(egress).map(getUrlAddress) },
    egress ? getSocketAccess(egress.socket) : {},
  ];
}
