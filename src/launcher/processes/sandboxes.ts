/** The plugin versions that may run and their processes, as the gateway controls them. */
import { SYSTEM_CLOCK, waitForDelay } from "../../lib/async/clock.ts";
import { lockDirectory } from "../../lib/fs/directory_lock.ts";
import { removeUserDirectories } from "../../lib/fs/remove_user_directories.ts";
import type { Log } from "../../lib/log/log.ts";
import type { PluginSpec } from "../../protocol/deployment.ts";
import type { ExitReason, LauncherApi, ProcessReport } from "../../protocol/ipc/control.ts";
import type { HostPaths } from "../config/paths.ts";
import { listUserRoots } from "../config/user_directories.ts";
import type { KernelFeatures } from "../isolation/kernel/features.ts";
import type { PrepareDependencies } from "../isolation/sandbox_directory.ts";
import type { Plan } from "../plan_deployment.ts";
import type { SandboxPolicy } from "../policy/sandbox_policy.ts";
import type { Egress } from "./egress.ts";
import { createSandboxRunner } from "./sandbox_runner.ts";
import type { SandboxState } from "./sandbox_state.ts";

export interface Sandboxes {
  api: Pick<
    LauncherApi,
    | "runSandbox"
    | "killSandbox"
    | "setBusy"
    | "waitForCpuLimit"
    | "listProcesses"
    | "removeUserDirectories"
    | "takeLastOutput"
  >;
  /** Lets the gateway run these versions. */
  allowVersions(plan: Plan): void;
  /** Prepares the first few while the gateway starts. None runs plugin code until `run` gives it a secret. */
  prestartProcesses(maxProcesses: number): void;
  /** Removes every version but `servingIds`, so that the gateway can no longer start it. */
  retainVersions(servingIds: string[]): void;
  getLongestTimeoutSeconds(): number;
  /** Kills every sandbox and waits for them. None starts afterwards. */
  close(): Promise<void>;
}

type Version = [spec: PluginSpec, policy?: SandboxPolicy];

interface Sandbox {
  state: SandboxState;
  ended: Promise<ExitReason>;
}

/** A crashing Worker closes its socket before the process exits. */
const EXIT_GRACE_MS = 250;
const PRESTARTS_PER_CORE = 2;

export function createSandboxes(
  hostPaths: HostPaths,
  kernel: KernelFeatures,
  log: Log,
  prepareDependencies: PrepareDependencies,
  egress: Egress,
): Sandboxes {
  /** The versions that the gateway may start, by `PluginSpec.id`. */
  const runnable = new Map<string, Version>();
  /** By id. `bulkhead plugins` deletes an installed snapshot only when no launcher has locked it. */
  const snapshotLocks = new Map<string, Disposable>();
  /** By id, until the gateway asks for one. */
  const prestarted = new Map<string, Sandbox>();
  /** By instance. */
  const processes = new Map<number, Sandbox>();
  /** By instance, from the exit of an MCP server until the gateway takes it. */
  const lastOutputs = new Map<number, string[]>();
  const runSandbox = createSandboxRunner(hostPaths, kernel, log, prepareDependencies, egress);

  function startSandbox([spec, policy]: Version, userId?: string): Sandbox {
    const state: SandboxState = {
      spec,
      userId,
      secret: Promise.withResolvers(),
      stop: new AbortController(),
      cpuLimit: Promise.withResolvers(),
      lastOutput: [],
    };
    const ended = runSandbox(state, policy).finally(() => state.cpuLimit.resolve(false));
    // `run` reports it.
    ended.catch(() => {});
    return { state, ended };
  }

  function takePrestartedSandbox(id: string): Sandbox | undefined {
    const sandbox = prestarted.get(id);
    prestarted.delete(id);
    return sandbox;
  }

  function listProcesses(): ProcessReport[] {
    return [...processes].flatMap(([instance, { state: { spec, userId, process } }]) => {
      if (!process) return [];
      const { memoryBytes, cpuPercent, cpuMs } = process.monitor.usage;
      const { pid } = process;
      return { plugin: spec.name, instance, pid, userId, memoryBytes, cpuPercent, cpuSeconds: cpuMs / 1000 };
    });
  }

  function removeVersion(id: string): void {
    runnable.delete(id);
    snapshotLocks.get(id)?.[Symbol.dispose]();
    snapshotLocks.delete(id);
  }

  return {
    allowVersions({ deployment, policies }) {
      for (const spec of deployment.plugins) {
        const policy = policies.get(spec.id);
        runnable.set(spec.id, [spec, policy]);
        if (policy?.code.integrity) {
          snapshotLocks.getOrInsertComputed(spec.id, () => lockDirectory(policy.code.path));
        }
      }
    },
    prestartProcesses(maxProcesses) {
      const count = Math.min(maxProcesses, PRESTARTS_PER_CORE * navigator.hardwareConcurrency);
      const localVersions = runnable.entries().filter(([, [spec]]) => spec.mcpServer?.kind !== "url");
      for (const [id, version] of localVersions.take(count)) prestarted.set(id, startSandbox(version));
    },
    retainVersions(servingIds) {
      for (const id of runnable.keys()) if (!servingIds.includes(id)) removeVersion(id);
    },
    getLongestTimeoutSeconds: () =>
      Math.max(0, ...[...runnable.values()].map(([spec]) => spec.limits.timeoutSeconds)),
    api: {
      async runSandbox(id, instance, secret, userId) {
        // An omitted argument arrives as `null` over JSON.
        userId ??= undefined;
        const version = runnable.get(id);
        if (!version || processes.has(instance)) throw new Error(`The launcher may not start ${id}.`);
        const sandbox = userId === undefined && takePrestartedSandbox(id) || startSandbox(version, userId);
        processes.set(instance, sandbox);
        sandbox.state.secret.resolve(secret);
        return await sandbox.ended.finally(() => {
          processes.delete(instance);
          if (sandbox.state.lastOutput.length > 0) lastOutputs.set(instance, sandbox.state.lastOutput);
        });
      },
      takeLastOutput(instance) {
        const lines = lastOutputs.get(instance) ?? [];
        lastOutputs.delete(instance);
        return Promise.resolve(lines);
      },
      async killSandbox(instance, isDisconnected) {
        if (isDisconnected) await waitForDelay(SYSTEM_CLOCK, EXIT_GRACE_MS);
        processes.get(instance)?.state.stop.abort("stopped");
      },
      setBusy: (instance, isBusy) =>
        Promise.resolve(processes.get(instance)?.state.process?.monitor.setBusy(isBusy)),
      waitForCpuLimit: (instance) =>
        processes.get(instance)?.state.cpuLimit.promise ?? Promise.resolve(false),
      listProcesses: () => Promise.resolve(listProcesses()),
      removeUserDirectories: (userId) => removeUserDirectories(listUserRoots(hostPaths), userId),
    },
    async close() {
      for (const id of runnable.keys()) removeVersion(id);
      const sandboxes = [...prestarted.values(), ...processes.values()];
      for (const { state } of sandboxes) state.stop.abort("stopped");
      await Promise.allSettled(sandboxes.map(({ ended }) => ended));
    },
  };
}
