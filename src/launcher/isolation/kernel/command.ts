/** The command line of the confinement step, `confine.ts`. */
import { join } from "node:path";
import type { HostPaths } from "../../config/paths.ts";
import { QUIET_ENVIRONMENT } from "../../policy/host_environment.ts";
import type { SandboxPolicy } from "../../policy/sandbox_policy.ts";
import type { Command } from "../../processes/spawn.ts";
import { buildSandboxCommand } from "../deno_flags.ts";
import type { ConfinementRequest } from "./confine.ts";
import type { KernelFeatures } from "./features.ts";
import { buildKernelRules, type SandboxLocation } from "./rules.ts";
import { wrapInPrivateNetwork } from "../private_network.ts";

/** With no further arguments, the step prints the kernel's features and exits. */
export function buildStepCommand({ root, denoDir }: HostPaths): Command {
  const entry = join(root, "src/launcher/isolation/kernel/confine.ts");
  return {
    args: ["run", "--no-prompt", "--no-config", "--no-lock", "--no-npm", "--no-remote", "--allow-ffi", entry],
    env: { ...QUIET_ENVIRONMENT, DENO_NO_PACKAGE_JSON: "1", DENO_DIR: denoDir },
  };
}

/** Returns the command that runs a sandbox at `location` under the active kernel features, and where to start it. */
export function buildConfinedCommand(
  hostPaths: HostPaths,
  kernel: KernelFeatures,
  policy: SandboxPolicy,
  location: SandboxLocation,
): Command & { cwd: string } {
  const { landlockAbi, hasSeccomp } = kernel;
  const { directory } = location;
  const step = buildStepCommand(hostPaths);
  const serializeRequest = () => {
    const rules = buildKernelRules(policy, kernel, location);
    const request: ConfinementRequest = { rules, landlockAbi, hasSeccomp, directory, parentPid: Deno.pid };
    return JSON.stringify(request);
  };
  if (policy.mcpServer?.kind === "command") {
    const confined = { args: [...step.args, serializeRequest()], env: step.env };
    return {
      ...policy.egress ? wrapInPrivateNetwork(hostPaths, policy.egress, confined) : confined,
      cwd: hostPaths.root,
    };
  }
  const command = buildSandboxCommand(policy, directory);
  const env = { ...command.env, ...location.env };
  if (landlockAbi === 0 && !hasSeccomp) return { args: command.args, env, cwd: directory };
  // The step starts unconfined, so neither its working directory nor its `DENO_DIR` is one that a sandbox can write.
  return {
    args: [...step.args, serializeRequest(), hostPaths.deno, ...command.args],
    // `node:sqlite` would otherwise create its temporary files in /var/tmp, which Landlock denies.
    env: { ...env, SQLITE_TMPDIR: directory, ...step.env },
    cwd: hostPaths.root,
  };
}
