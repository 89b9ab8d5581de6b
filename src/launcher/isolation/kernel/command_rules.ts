/** The kernel rules of a `command` server. They are its only confinement, since it does not run in Deno. */
import type { SandboxPolicy } from "../../policy/sandbox_policy.ts";
import type { KernelFeatures } from "./features.ts";
import type { KernelRules } from "./rules.ts";
import { getCaBundlePath, PROXY_PORT } from "../private_network.ts";

/** What programs and their libraries read when they start. None of it belongs to a user or to another process. */
// deno-fmt-ignore
const SYSTEM_FILES = [
  "/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib",
  "/usr/share/locale", "/etc/locale.alias", "/etc/mime.types", "/etc/os-release", "/etc/timezone",
  "/etc/ssl/openssl.cnf", "/dev/random", "/dev/zero",
  "/proc/cpuinfo", "/proc/meminfo", "/proc/self/maps", "/proc/self/stat", "/proc/self/status",
  "/sys/devices/system/cpu",
];

/** `runtimeFiles` are the system files that every sandbox may read. */
export function buildCommandRules(
  { grants, code, dataDirectory, egress }: SandboxPolicy,
  kernel: Pick<KernelFeatures, "executables" | "libraryDirectories">,
  directory: string,
  runtimeFiles: string[],
): KernelRules {
  const programs = [code.path, ...grants.execute ?? []];
  const ownDirectories = dataDirectory ? [directory, dataDirectory] : [directory];
  const systemFiles = new Set([...kernel.libraryDirectories, ...SYSTEM_FILES, ...runtimeFiles]);
  return {
    read: [
      ...programs,
      ...grants.read,
      ...ownDirectories,
      ...systemFiles,
      ...egress ? [getCaBundlePath(egress)] : [],
    ],
    write: [...grants.write, ...ownDirectories, "/dev/null"],
    // The dynamic loader is the interpreter of every program that is not static.
    execute: [...programs, ...kernel.executables.filter((path) => /\/ld-[^/]*$/.test(path))],
    sockets: [],
    // In its network namespace, only the proxy listens.
    ports: egress ? [PROXY_PORT] : [],
    canBindUdp: false,
    canSetMetadata: false,
    ignoresChmod: true,
    canSpawn: true,
  };
}
