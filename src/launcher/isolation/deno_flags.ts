/**
 * Turns a `SandboxPolicy` into the command line of a sandbox. It is pure, so `audit` prints exactly what runs. Deno
 * denies every permission that has no `--allow-*` flag. The other flags restrict imports, some of which Deno exempts
 * from permissions. The commands of Bulkhead's own processes are in `../processes/trusted_commands.ts`.
 * @module
 */
import { join } from "node:path";
import { SANDBOX_HOME_DIRECTORY } from "../../protocol/system_queries.ts";
import { QUIET_ENVIRONMENT } from "../policy/host_environment.ts";
import { listSandboxAccess, type SandboxPolicy } from "../policy/sandbox_policy.ts";
import type { Command } from "../processes/spawn.ts";
import { formatPermissionFlags } from "./permission_flags.ts";

/** Files that `prepareSandboxDirectory` writes to the sandbox's working directory. */
export const IMPORT_MAP = "import_map.json";
export const LOCK_FILE = "deno.lock";
export const CA_BUNDLE_FILE = "ca_bundle.pem";

/** The approximate share of `memory_mb` that Deno itself uses. */
const IDLE_SANDBOX_MB = 64;

/** `directory` is the working directory, which only an MCP server leaves before Deno has read the CA bundle. */
export function buildSandboxCommand(policy: SandboxPolicy, directory = ""): Command {
  const { limits: { memoryMb }, usesNpm, caFiles, egress } = policy;
  // Below the limit of the whole process, so that V8 collects garbage before the watchdog ends the process.
  const oldSpaceMb = Math.floor((memoryMb - IDLE_SANDBOX_MB) * 0.75);
  const semiSpaceMb = Math.min(16, Math.floor(memoryMb / 32));
  // Over a Unix socket `fetch` sends plain requests, for https too, so the proxy needs no certificate.
  const proxyVariables = egress &&
    { HTTP_PROXY: `unix:${egress.socket}`, HTTPS_PROXY: `unix:${egress.socket}` };
  return {
    args: [
      "run",
      "--no-prompt",
      // A plugin's own deno.json could remap the runtime's imports, which are exempt from --allow-read.
      "--no-config",
      `--import-map=${IMPORT_MAP}`,
      // An import needs no net permission, so it could otherwise download code and exfiltrate data.
      "--cached-only",
      "--no-remote",
      "--deny-import",
      ...usesNpm ? ["--node-modules-dir=none", `--lock=${LOCK_FILE}`, "--frozen"] : ["--no-npm", "--no-lock"],
      `--v8-flags=--max-old-space-size=${oldSpaceMb},--max-semi-space-size=${semiSpaceMb}`,
      // Variables that are not granted read as unset. Otherwise ordinary packages would throw.
      "--ignore-env",
      `--ignore-read=${SANDBOX_HOME_DIRECTORY}`,
      ...formatPermissionFlags(listSandboxAccess(policy)),
      ...caFiles.length > 0
        ? [`--cert=${policy.mcpServer ? join(directory, CA_BUNDLE_FILE) : CA_BUNDLE_FILE}`]
        : [],
      join(policy.runtimeDirectory, "watchdog.js"),
    ],
    env: { ...QUIET_ENVIRONMENT, DENO_NO_PACKAGE_JSON: "1", ...policy.environment, ...proxyVariables },
  };
}
