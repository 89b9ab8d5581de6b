/** The command lines of Bulkhead's own processes, which run no plugin code. Each has only the access that it needs. */
import { join } from "node:path";
import type { GatewayConfig, ModelConfig, StorageConfig } from "../../protocol/deployment.ts";
import { getBuildsDirectory, getRemoteSocketPath } from "../config/paths.ts";
import { formatPermissionFlags } from "../isolation/permission_flags.ts";
import { getUrlAddress, parsePostgresTargets } from "../policy/addresses.ts";
import {
  type Environment,
  type HostEnvironment,
  pickNetworkVariables,
  pickVariables,
  PROXY_VARIABLES,
  QUIET_ENVIRONMENT,
} from "../policy/host_environment.ts";
import { type Access, getSocketAccess } from "../policy/sandbox_policy.ts";
import type { Command } from "./spawn.ts";

/** All that the gateway's flags depend on. Its process starts before the workspace bundle is resolved. */
export type GatewaySettings = Omit<GatewayConfig, "web">;

/** For fetching Bulkhead's own dependencies on first use. */
const REGISTRY_VARIABLES = ["HOME", "NPM_CONFIG_REGISTRY"];
const TERMINAL_VARIABLES = ["TERM", "COLORTERM", "NO_COLOR", "FORCE_COLOR", "COLUMNS", "LINES"];

function listStorageAccess(storage: StorageConfig): Access[] {
  if (storage.kind === "sqlite") return [{ read: [storage.dir], write: [storage.dir] }];
  const { addresses, sockets, files } = parsePostgresTargets(storage.url);
  return [{ net: addresses, read: files }, ...sockets.map(getSocketAccess)];
}

/** The environment of a Deno that runs or builds Bulkhead's own code. */
export function getTrustedProcessEnvironment({ hostPaths, environment }: HostEnvironment): Environment {
  return {
    ...QUIET_ENVIRONMENT,
    ...pickNetworkVariables(environment),
    ...pickVariables(environment, [...REGISTRY_VARIABLES, "TZ"]),
    DENO_DIR: hostPaths.denoDir,
  };
}

function buildTrustedCommand(host: HostEnvironment, entry: string, accesses: Access[]): Command {
  const { root } = host.hostPaths;
  return {
    args: [
      "run",
      // Otherwise a first start would log Deno's downloads.
      "--quiet",
      "--no-prompt",
      `--config=${join(root, "deno.json")}`,
      "--deny-import",
      "--ignore-env",
      // By default V8 lets a heap grow to four times its live size between major collections.
      "--v8-flags=--heap-growing-percent=50",
      // Its Workers are loaded from the source.
      ...formatPermissionFlags([{ read: [join(root, "src")] }, ...accesses]),
      entry,
    ],
    env: getTrustedProcessEnvironment(host),
  };
}

/** With `port` 0 the kernel picks the port, and the gateway must be able to bind it again after `accept` fails. */
function formatListenGrant(host: string, port: number): string {
  const hostname = host.includes(":") ? `[${host}]` : host;
  return port === 0 ? hostname : `${hostname}:${port}`;
}

export function buildGatewayCommand(host: HostEnvironment, config: GatewaySettings): Command {
  const { server, auth: { oidc }, modelAddresses, terminal } = config;
  const { root, sockets } = host.hostPaths;
  return buildTrustedCommand(host, join(root, "src/gateway/main.ts"), [
    { read: [join(root, "static"), getBuildsDirectory(host.hostPaths), sockets], write: [sockets] },
    { net: [`unix:${config.ipcSocket}`, `unix:${getRemoteSocketPath(host.hostPaths)}`] },
    { net: [terminal ? `unix:${terminal.socket}` : formatListenGrant(server.host, server.port)] },
    ...listStorageAccess(config.storage),
    { net: modelAddresses },
    { net: oidc && !terminal ? [getUrlAddress(oidc.issuer), ...oidc.extraHosts] : [] },
  ]);
}

/** It may connect to any host, because a reload adds origins and a remote party names others. */
export function buildEgressCommand(host: HostEnvironment): Command {
  const { root, sockets, secretKey } = host.hostPaths;
  const { args, env } = buildTrustedCommand(host, join(root, "src/egress/main.ts"), [
    { read: [sockets, secretKey], write: [sockets] },
    { env: PROXY_VARIABLES.flatMap((name) => [name, name.toLowerCase()]) },
  ]);
  // `node:tls` reads the operator's CAs under a sys permission that Deno cannot grant separately.
  return { args: args.toSpliced(1, 0, "--allow-net", "--allow-sys"), env };
}

export function buildTaskCommand(
  host: HostEnvironment,
  entry: string,
  storage: StorageConfig,
  files: Access,
): Command {
  return buildTrustedCommand(host, entry, [...listStorageAccess(storage), files]);
}

export function buildModelCheckCommand(host: HostEnvironment, models: ModelConfig[]): Command {
  const net = models.map(({ baseUrl }) => getUrlAddress(baseUrl));
  return buildTrustedCommand(host, join(host.hostPaths.root, "src/gateway/model_check/main.ts"), [{ net }]);
}

/** The terminal client of `chat`, which may access only the gateway's socket. */
export function buildClientCommand(
  host: HostEnvironment,
  entry: string,
  args: string[],
  socket: string,
): Command {
  const command = buildTrustedCommand(host, entry, [getSocketAccess(socket), { env: TERMINAL_VARIABLES }]);
  const { NO_COLOR: _, ...env } = command.env;
  return {
    args: [...command.args, ...args],
    env: { ...env, ...pickVariables(host.environment, TERMINAL_VARIABLES) },
  };
}
