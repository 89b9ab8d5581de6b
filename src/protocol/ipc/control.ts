/** The messages between the launcher, the gateway and a sandbox's watchdog. */
import type { LogLine } from "../../lib/log/recent_lines.ts";
import type { Deployment, GatewayConfig, ToolSummary } from "../deployment.ts";
import type { KernelStatus } from "../http/extension_status.ts";
import type { Denial, ServerLaunch } from "../mcp_server.ts";

/** Why a sandbox process ended. `stopped`: the gateway asked. `storage`: its directories exceeded `storage_mb`. */
export type ExitReason = "stopped" | "memory" | "processes" | "storage" | "crashed";

export interface LoadFailure {
  name: string;
  error: string;
  /** Where the plugin threw, when it did. */
  stack?: string;
  /** For the operator: what happened to the previous version, and whether runs and tool calls are refused. */
  consequences: string[];
}

/** What the launcher persists about one plugin after a deployment is applied. */
export interface LoadOutcome {
  name: string;
  failed: boolean;
  /** It has middleware in force, or is a missing guard. */
  isGuard: boolean;
  /** What `install` registered. Absent if no version serves. */
  tools?: ToolSummary[];
  /** What an MCP server was denied while it loaded. */
  denials?: Denial[];
}

/** What applying a deployment did, by plugin name. */
export interface LoadReport {
  loaded: string[];
  unchanged: string[];
  removed: string[];
  /** One that had loaded before keeps its old version, unless that has a grant which was revoked. */
  failed: LoadFailure[];
  /** `PluginSpec.id` of each version that now serves. */
  servingIds: string[];
}

export interface ReloadReport extends LoadReport {
  /** Changed config keys that only a restart applies. */
  needsRestart: string[];
  /** Which sources and skills were skipped, and why. */
  notices: string[];
}

/** One sandbox process, as the launcher last measured it. */
export interface ProcessReport {
  plugin: string;
  instance: number;
  pid: number;
  userId?: string;
  memoryBytes: number;
  /** Of one core, over `CPU_WINDOW_SECONDS`. */
  cpuPercent: number;
  /** Since the process started. */
  cpuSeconds: number;
}

/** What the gateway may ask of the launcher. It names plugins, and can pass no flag or path. */
export interface LauncherApi {
  /**
   * Runs the sandbox of the `PluginSpec` with this id, and resolves when that process has ended and its output is
   * logged. Rejects, with the reason, if it may not start. `instance` is new for each call. `userId` is only for a
   * plugin with `isolation: per_user`: that process gets the user's own directories (`getUserDirectory`).
   */
  runSandbox(id: string, instance: number, secret: string, userId?: string): Promise<ExitReason>;
  /**
   * Sends SIGKILL to that process, even if `runSandbox` is still preparing it. With `isDisconnected` it first gets a moment
   * to exit by itself, so that a crash is reported as one.
   */
  killSandbox(instance: number, isDisconnected?: boolean): Promise<void>;
  /** The last lines of output of an MCP server's process that has ended. Each is returned once. */
  takeLastOutput(instance: number): Promise<string[]>;
  /** Whether the process has a call in flight. It is busy from its start until the first `setBusy(instance, false)`. */
  setBusy(instance: number, isBusy: boolean): Promise<void>;
  /** Resolves to true when the process exceeds `background_cpu_percent`, or to false when it ends. */
  waitForCpuLimit(instance: number): Promise<boolean>;
  /** The processes that `runSandbox` has started and that have not ended. */
  listProcesses(): Promise<ProcessReport[]>;
  /** Deletes the `per_user` directories of a removed user whose processes have ended. */
  removeUserDirectories(userId: string): Promise<void>;
  /** The latest output of the plugin's processes, oldest first. */
  listRecentLines(plugin: string): Promise<LogLine[]>;
  getKernelStatus(): Promise<KernelStatus>;
  /** Calls a method of `EgressApi`. */
  callEgress(method: string, args: unknown[]): Promise<unknown>;
  /** Persists the outcome of each plugin in the deployment that is being applied. */
  saveOutcomes(outcomes: LoadOutcome[]): Promise<void>;
  /** For `chat`: reads the config again and applies it. */
  reloadConfig(restartAll: boolean): Promise<ReloadReport>;
}

export interface StartResult {
  url: string;
  /** The one-time link that creates the first admin. */
  setupUrl?: string;
  report: LoadReport;
}

/** What the launcher asks of the gateway. */
export interface GatewayApi {
  /** Resolves once plugins have loaded and requests are served. Rejects with a message for the operator. */
  start(config: GatewayConfig, deployment: Deployment): Promise<StartResult>;
  /**
   * Replaces plugins whose id changed (or all of them) and tries failed ones again, dropping no request. Rejects,
   * having changed nothing, if `approve` or `tool_groups` has a name that matches no tool.
   */
  applyDeployment(deployment: Deployment, restartAll: boolean): Promise<LoadReport>;
  /** Stores the event of a reload. Without `report`, the config was refused and nothing changed. */
  recordReload(report?: LoadReport): Promise<void>;
  /**
   * Drains calls, runs shutdown callbacks and closes storage. The process ends when its input does.
   * `drainTimeoutMs` shortens the wait for requests and runs.
   */
  stop(drainTimeoutMs?: number): Promise<void>;
  /** Calls a method of `EgressGatewayApi`. */
  handleEgressRequest(method: string, args: unknown[]): Promise<unknown>;
}

/** The one line of JSON that the launcher writes to a sandbox's input, which it then keeps open. */
export interface SandboxTicket {
  socket: string;
  secret: string;
  memoryMb: number;
  usesNpm: boolean;
  hasNetwork: boolean;
  /** Set if its HTTP goes through the egress proxy. */
  egressSocket?: string;
  /** It has a `write` grant, and seccomp denies `chmod` by path. */
  emulatesChmod: boolean;
  /** `$HOME`, if it is granted. The process may start with another, in which Deno finds the plugin's `.npmrc`. */
  grantedHome?: string;
  /** Set if it runs an MCP server, and no plugin. */
  serverLaunch?: ServerLaunch;
}

/** The watchdog's exit code when the process exceeds `memory_mb`. */
export const EXIT_MEMORY = 75;
