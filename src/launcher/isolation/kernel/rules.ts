/**
 * Turns a `SandboxPolicy` into the rules that the kernel enforces. It is pure, so `audit` prints exactly what applies.
 * `landlock.ts` and `seccomp.ts` compile the rules, and `confine.ts` applies them.
 * @module
 */
import { dirname, join } from "node:path";
import { parseAddress } from "../../policy/addresses.ts";
import type { Environment } from "../../policy/host_environment.ts";
import { hasDirectNetwork, listSandboxAccess, type SandboxPolicy } from "../../policy/sandbox_policy.ts";
import type { KernelFeatures } from "./features.ts";
import { buildCommandRules } from "./command_rules.ts";

/** Whatever is not listed is denied. A directory includes everything under it, and a missing path is skipped. */
export interface KernelRules {
  read: string[];
  write: string[];
  execute: string[];
  /** The Unix sockets that it may connect to. */
  sockets: string[];
  /** The remote TCP and UDP ports. With none, it cannot create an IP socket. */
  ports: number[] | "any";
  /** Whether it may bind a UDP socket, as Deno's own DNS client does. */
  canBindUdp: boolean;
  /** Whether it may set timestamps, and the mode of an open file. Landlock cannot restrict these by path. */
  canSetMetadata: boolean;
  /** Whether it writes only to private directories, where a file's mode protects nothing. */
  ignoresChmod: boolean;
  /** Set for a `command` server, which may start processes. They inherit these rules and its process group. */
  canSpawn?: true;
}

/** What `prepareSandboxDirectory` returns. */
export interface SandboxLocation {
  directory: string;
  env: Environment;
}

const DNS_PORT = 53;
const DEFAULT_PROXY_PORTS: Record<string, number> = { "http:": 80, "https:": 443 };
const SOCKS_PORT = 1080;
const RUNTIME_FILES = [
  "/dev/null",
  "/dev/urandom",
  "/etc/ld.so.cache",
  "/etc/localtime",
  "/proc/self/statm",
  "/usr/share/zoneinfo",
];
/** The resolver's configuration, and the system's CA certificates. */
const NETWORK_FILES = [
  "/etc/gai.conf",
  "/etc/host.conf",
  "/etc/hosts",
  "/etc/nsswitch.conf",
  "/etc/resolv.conf",
  "/etc/ca-certificates",
  "/etc/pki/ca-trust",
  "/etc/pki/tls/certs",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
  "/etc/ssl/certs",
  "/usr/local/share/ca-certificates",
  "/usr/share/ca-certificates",
];

function listProxyPorts(environment: Environment): number[] {
  return Object.entries(environment).filter(([name]) => /^(https?|all)_proxy$/i.test(name))
    .flatMap(([, value]) => URL.parse(value.includes("://") ? value : `http://${value}`) ?? [])
    .map(({ port, protocol }) => Number(port) || (DEFAULT_PROXY_PORTS[protocol] ?? SOCKS_PORT));
}

function listNetworkFiles({ SSL_CERT_FILE = "", SSL_CERT_DIR = "" }: Environment): string[] {
  const paths = [...NETWORK_FILES, SSL_CERT_FILE, ...SSL_CERT_DIR.split(":")];
  return paths.filter((path) => path.startsWith("/"));
}

/** Without `location`, a placeholder stands for the sandbox's working directory. */
export function buildKernelRules(
  policy: SandboxPolicy,
  kernel: Pick<KernelFeatures, "executables" | "libraryDirectories">,
  { directory, env }: SandboxLocation = { directory: "<working-directory>", env: {} },
): KernelRules {
  if (policy.mcpServer?.kind === "command") {
    return buildCommandRules(policy, kernel, directory, RUNTIME_FILES);
  }
  const { grants, environment } = policy;
  const accesses = listSandboxAccess(policy);
  const sockets = accesses.flatMap(({ net = [] }) => net).filter((address) => address.startsWith("unix:"))
    .map((address) => address.slice("unix:".length));
  const listPaths = (kind: "read" | "write") =>
    accesses.flatMap((access) => access[kind] ?? []).filter((path) => !sockets.includes(path));
  const hasNetwork = hasDirectNetwork(policy);
  const grantedPorts = hasNetwork ? grants.net.map((grant) => parseAddress(grant)!.port) : [];
  const impliedPorts = hasNetwork ? [DNS_PORT, ...listProxyPorts(environment)] : [];
  return {
    read: [
      ...listPaths("read"),
      directory,
      // It names the registry, under whose host Deno finds the cached packages.
      ...env.HOME ? [join(env.HOME, ".npmrc")] : [],
      ...kernel.libraryDirectories,
      ...RUNTIME_FILES,
      ...hasNetwork ? listNetworkFiles(environment) : [],
    ],
    write: [...listPaths("write"), directory, "/dev/null"],
    execute: kernel.executables,
    // A rule belongs to an inode, and the egress process creates its socket again when it restarts.
    sockets: sockets.map((path) => path === policy.egress?.socket ? dirname(path) : path),
    ports: grantedPorts.every((port) => port !== undefined)
      ? [...new Set([...grantedPorts, ...impliedPorts])]
      : "any",
    canBindUdp: grantedPorts.some((port) => port === undefined || port === DNS_PORT),
    canSetMetadata: listPaths("write").length > 0,
    ignoresChmod: grants.write.length === 0,
  };
}
