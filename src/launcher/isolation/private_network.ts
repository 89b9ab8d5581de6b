/**
 * The network of a `command` server: a namespace with only a loopback interface, on which `kernel/bridge.ts` offers the
 * egress socket as an HTTP proxy.
 * @module
 */
import { dirname, join } from "node:path";
import { getCACertificates } from "node:tls";
import { findOnPath } from "../../lib/fs/find_on_path.ts";
import { statPath } from "../../lib/fs/paths.ts";
import type { HostPaths } from "../config/paths.ts";
import type { EgressPolicy } from "../policy/egress_policy.ts";
import type { Environment } from "../policy/host_environment.ts";
import { getSocketAccess } from "../policy/sandbox_policy.ts";
import type { Command } from "../processes/spawn.ts";
import { formatPermissionFlags } from "./permission_flags.ts";

export const PROXY_PORT = 3128;
const PROXY_HOST = "127.0.0.1";
/** The file system stays as it is, since Landlock restricts it. */
const BUBBLEWRAP_ARGS = [
  ...["--unshare-user-try", "--unshare-net", "--die-with-parent"],
  ...["--dev-bind", "/", "/", "--"],
];
/** OpenSSL, Go and rustls read the first. The others are for libraries with their own CAs. */
const CA_BUNDLE_VARIABLES = [
  "SSL_CERT_FILE",
  "REQUESTS_CA_BUNDLE",
  "CURL_CA_BUNDLE",
  "HTTPLIB2_CA_CERTS",
  "AWS_CA_BUNDLE",
  "GIT_SSL_CAINFO",
  "NODE_EXTRA_CA_CERTS",
  "DENO_CERT",
];

export const getCaBundlePath = ({ socket }: EgressPolicy): string => join(dirname(socket), "ca.pem");

/** Wraps the confinement step's command, whose last argument is its request. `getCommandError` has found bubblewrap. */
export function wrapInPrivateNetwork(
  { deno, root }: HostPaths,
  { socket }: EgressPolicy,
  step: Command,
): Command {
  const bridgeArgs = [
    ...["run", "--no-prompt", "--no-config", "--no-lock", "--no-npm", "--no-remote", `--allow-run=${deno}`],
    ...formatPermissionFlags([getSocketAccess(socket), { net: [`${PROXY_HOST}:${PROXY_PORT}`] }]),
    join(root, "src/launcher/isolation/kernel/bridge.ts"),
    ...[socket, String(PROXY_PORT), deno, ...step.args],
  ];
  return { program: findOnPath("bwrap"), args: [...BUBBLEWRAP_ARGS, deno, ...bridgeArgs], env: step.env };
}

/** Writes what the server trusts: `authority`, its own CA, and for other hosts the public CAs and the operator's. */
export async function writeServerCaBundle(
  egress: EgressPolicy,
  caFiles: string[],
  authority?: string,
): Promise<void> {
  const existingFiles = caFiles.filter((path) => statPath(path)?.isFile);
  const certificates = [
    ...authority ? [authority] : [],
    ...new Set([...getCACertificates("bundled"), ...getCACertificates("system")]),
    ...await Promise.all(existingFiles.map((path) => Deno.readTextFile(path))),
  ];
  await Deno.writeTextFile(getCaBundlePath(egress), certificates.join("\n") + "\n");
}

/** The variables by which programs find a proxy and its CA. */
export function getProxyEnvironment(egress: EgressPolicy): Environment {
  const proxyVariables = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];
  return Object.fromEntries([
    ...proxyVariables.map((name) => [name, `http://${PROXY_HOST}:${PROXY_PORT}`]),
    ...CA_BUNDLE_VARIABLES.map((name) => [name, getCaBundlePath(egress)]),
    ["NODE_USE_ENV_PROXY", "1"],
  ]);
}
