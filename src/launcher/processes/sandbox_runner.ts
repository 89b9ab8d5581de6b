/** The life of one sandbox process: preparing its directory, spawning it, and classifying its exit. */
import { once } from "node:events";
import { SYSTEM_CLOCK } from "../../lib/async/clock.ts";
import { lockDirectory } from "../../lib/fs/directory_lock.ts";
import type { Log } from "../../lib/log/log.ts";
import { EXIT_MEMORY, type ExitReason } from "../../protocol/ipc/control.ts";
import type { HostPaths } from "../config/paths.ts";
import { getCommandError } from "../isolation/command_checks.ts";
import { buildConfinedCommand } from "../isolation/kernel/command.ts";
import type { KernelFeatures } from "../isolation/kernel/features.ts";
import { type PrepareDependencies, prepareSandboxDirectory } from "../isolation/sandbox_directory.ts";
import { createServerLaunch } from "../isolation/server_launch.ts";
import { createUserPolicy, type SandboxPolicy } from "../policy/sandbox_policy.ts";
import type { GetQuota } from "./disk_quota.ts";
import type { Egress } from "./egress.ts";
import { superviseProcessGroup } from "./process_tree.ts";
import { openSandboxEgress } from "./sandbox_egress.ts";
import { createSandboxLimits } from "./sandbox_limits.ts";
import { createOutputLogger } from "./sandbox_output.ts";
import type { SandboxState } from "./sandbox_state.ts";
import { encodeTicket } from "./sandbox_ticket.ts";
import { lowerSessionPriority } from "./session_priority.ts";
import { killProcess, spawnDeno } from "./spawn.ts";

interface PreparedSandbox {
  /** The policy of this one process. */
  policy: SandboxPolicy;
  location: { directory: string; env: Record<string, string> };
  quotas: GetQuota[];
}

/** The returned function resolves when the sandbox has ended, and rejects if it cannot start. */
export function createSandboxRunner(
  hostPaths: HostPaths,
  kernel: KernelFeatures,
  log: Log,
  prepareDependencies: PrepareDependencies,
  egress: Egress,
) {
  const { checkQuotas, enforceLimits } = createSandboxLimits(hostPaths, log);
  const logOutput = createOutputLogger(log);

  async function prepareSandbox(
    { spec, userId, secret, stop }: SandboxState,
    pluginPolicy: SandboxPolicy,
    resources: DisposableStack,
  ): Promise<PreparedSandbox> {
    const policy = userId === undefined ? pluginPolicy : createUserPolicy(pluginPolicy, userId);
    const { mcpServer } = policy;
    const commandError = mcpServer?.kind === "command" && getCommandError(mcpServer, policy, kernel);
    if (commandError) throw new Error(commandError);
    const { directory, env, packagesDirectory } = await prepareSandboxDirectory(
      hostPaths,
      spec,
      policy,
      prepareDependencies,
      kernel.landlockAbi > 0,
      userId,
    );
    resources.use(lockDirectory(directory));
    const quotas = await checkQuotas(spec, pluginPolicy, directory);
    // A Landlock rule needs the gateway's socket to exist, which it does once the gateway has sent a secret.
    if (kernel.landlockAbi > 0 && !stop.signal.aborted) {
      await Promise.race([secret.promise, once(stop.signal, "abort")]);
    }
    const processPolicy = { ...policy, packagesDirectory };
    if (policy.egress && !stop.signal.aborted) {
      processPolicy.egress = await openSandboxEgress(egress, resources, {
        plugin: spec.name,
        userId,
        policy,
      });
    }
    return { policy: processPolicy, location: { directory, env }, quotas };
  }

  async function runProcess(
    state: SandboxState,
    { policy, location, quotas }: PreparedSandbox,
    resources: DisposableStack,
  ): Promise<ExitReason> {
    const { spec, secret, stop, lastOutput } = state;
    const { mcpServer } = policy;
    const isCommand = mcpServer?.kind === "command";
    const serverLaunch = mcpServer && mcpServer.kind !== "url"
      ? createServerLaunch(mcpServer, policy, location.directory)
      : undefined;
    const command = buildConfinedCommand(hostPaths, kernel, policy, location);
    const child = spawnDeno(hostPaths, command, {
      cwd: command.cwd,
      stdin: "piped",
      stdout: "piped",
      stderr: "piped",
      // Otherwise Ctrl-C would end it before its shutdown callbacks ran.
      detached: true,
    });
    stop.signal.addEventListener("abort", () => killProcess(child));
    const supervisor = isCommand ? superviseProcessGroup(child.pid) : undefined;
    // Its children keep the output pipes open until they are killed.
    const exited = child.status.finally(() => supervisor?.[Symbol.asyncDispose]());
    resources.use(lowerSessionPriority(child.pid, SYSTEM_CLOCK));
    state.process = { pid: child.pid, monitor: enforceLimits(child.pid, state, policy, quotas, resources) };
    // The pipe stays open: the watchdog detects the launcher's exit by its EOF.
    const input = child.stdin.getWriter();
    secret.promise.then((secret) => input.write(encodeTicket(policy, kernel, secret, serverLaunch))).catch(
      () => {},
    );
    const [{ code, signal }, { isHeapExhausted }] = await Promise.all([
      exited,
      logOutput(child, spec, lastOutput),
    ]);
    await input.close().catch(() => {});
    if (code === EXIT_MEMORY && !isCommand || isHeapExhausted && signal !== "SIGKILL") return "memory";
    return signal === "SIGKILL" && stop.signal.aborted ? stop.signal.reason : "crashed";
  }

  return async (state: SandboxState, pluginPolicy?: SandboxPolicy): Promise<ExitReason> => {
    if (!pluginPolicy) throw new Error(state.spec.loadError);
    using resources = new DisposableStack();
    const prepared = await prepareSandbox(state, pluginPolicy, resources);
    return state.stop.signal.aborted ? "stopped" : await runProcess(state, prepared, resources);
  };
}
