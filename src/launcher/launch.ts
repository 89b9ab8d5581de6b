import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { SYSTEM_CLOCK } from "../lib/async/clock.ts";
import { createQueue } from "../lib/async/queue.ts";
import { getErrorMessage } from "../lib/errors.ts";
import { removeDirectory } from "../lib/fs/directory_lock.ts";
import { createLog, type Log } from "../lib/log/log.ts";
import { createRecordingLog } from "../lib/log/recent_lines.ts";
import type {
  GatewayApi,
  LauncherApi,
  LoadOutcome,
  ReloadReport,
  StartResult,
} from "../protocol/ipc/control.ts";
import type { EgressLauncherApi } from "../protocol/ipc/egress.ts";
import { RpcClosedError } from "../protocol/ipc/rpc.ts";
import { listAllConnections } from "./config/connections.ts";
import { assertDatabasePresent, markDatabaseCreated } from "./config/database_marker.ts";
import { type GatewayOptions, getGatewaySettings } from "./config/gateway_settings.ts";
import { ensureHome } from "./config/home.ts";
import type { Config } from "./config/load_config.ts";
import { getBuildsDirectory, getRemoteSocketPath, type HostPaths } from "./config/paths.ts";
import { listRemoteGrants } from "./config/remote_servers.ts";
import { ensureSecretKey, getSecretKeySource } from "./config/secret_key.ts";
import { describeKernelFeatures, detectKernelFeatures, toKernelStatus } from "./isolation/kernel/features.ts";
import { type PrepareDependencies, removeUnusedSandboxDirectories } from "./isolation/sandbox_directory.ts";
import type { Plan } from "./plan_deployment.ts";
import { createPlanner, type PromptForTrust } from "./planner.ts";
import { getHostEnvironment, type HostEnvironment } from "./policy/host_environment.ts";
import { createEgress } from "./processes/egress.ts";
import { type RpcChild, spawnRpcChild } from "./processes/rpc_child.ts";
import { createSandboxes } from "./processes/sandboxes.ts";
import { spawnDeno } from "./processes/spawn.ts";
import { buildClientCommand, buildEgressCommand, buildGatewayCommand } from "./processes/trusted_commands.ts";
import { getLoadStatePath, saveLoadState } from "./reload/load_state.ts";
import { deferUnreachableModels } from "./reload/pending_models.ts";

export type BundleKind = "runtime" | "web";

/** A built bundle, which stays in the cache until it is disposed of. */
export interface Bundle extends Disposable {
  directory: string;
}

/** The steps of a launch that `cli/` implements. */
interface LaunchTools {
  ensureBundle(host: HostEnvironment, kind: BundleKind): Promise<Bundle>;
  prepareDependencies: PrepareDependencies;
  promptForTrust: PromptForTrust;
}

export interface LaunchOptions extends GatewayOptions {
  /** Called at the start, and again at each reload. */
  loadConfig(): Promise<Config>;
  trustProject?: boolean;
  /** The config omits the other plugins, so `approve` and `tool_groups` may name tools that are absent. */
  isSinglePlugin?: boolean;
  /** Receives the log of every process, in place of standard error. */
  writeLog?(text: string): void;
  /** For hosts that kill the process soon after a signal. Requests and runs get half of it. */
  stopTimeoutMs?: number;
  /** Runs the gateway in this process, for hosts that expect the entry process to listen. */
  createGateway?(launcher: LauncherApi): GatewayApi;
}

export interface RunningServer extends StartResult {
  hostPaths: HostPaths;
  log: Log;
  socket?: string;
  /** Sources that were skipped at the start, and why. They are in the log too. */
  notices: string[];
  /** Reads the config again and applies it. If it is invalid, rejects and changes nothing. */
  reloadConfig(restartAll?: boolean): Promise<ReloadReport>;
  /** Drains calls unless `force`, ends every process and cleans up. */
  stop(force?: boolean): Promise<void>;
  /** Resolves after `stop`. Rejects, after the same clean-up, if the gateway dies. */
  ended: Promise<void>;
  /** Runs one of Bulkhead's own modules on this terminal, with access to `socket` only. */
  spawnClient(entry: URL, args: string[]): Deno.ChildProcess;
}

const RESTART_KEYS = ["server", "auth", "storage", "events", "limits"] as const;
/** In addition to one timeout for calls to finish and one for shutdown callbacks. */
const STOP_GRACE_SECONDS = 15;

/** Starts the gateway, which requests a sandbox for each plugin. Resolves once requests are served. */
export async function launchServer(options: LaunchOptions, tools: LaunchTools): Promise<RunningServer> {
  const initialConfig = await options.loadConfig();
  const { hostPaths, storage } = initialConfig;
  const host = getHostEnvironment(hostPaths);
  const settings = getGatewaySettings(initialConfig, options);
  const log = createRecordingLog(createLog(settings.logFormat, options.writeLog));
  assertDatabasePresent(hostPaths, storage);
  await ensureHome(hostPaths, storage);
  const canPrompt = options.mode === "interactive" && Deno.stdin.isTerminal() && Deno.stderr.isTerminal();
  const createPlan = await createPlanner(initialConfig, {
    trustProject: options.trustProject,
    promptForTrust: canPrompt ? tools.promptForTrust : undefined,
  });

  const kernel = await detectKernelFeatures(hostPaths, initialConfig.sandbox.kernel);
  log[kernel.inactiveReason ? "warn" : "info"]("kernel confinement", {
    features: describeKernelFeatures(kernel),
  });
  const egressLauncher: EgressLauncherApi = {
    callGateway: (method, args) => gateway.api.handleEgressRequest(method, args),
  };
  const egress = createEgress({
    spawn: () => spawnRpcChild(hostPaths, buildEgressCommand(host), egressLauncher, options.writeLog),
    socketsDirectory: hostPaths.sockets,
    log,
    clock: SYSTEM_CLOCK,
  });
  const gatewaySocket = { path: getRemoteSocketPath(hostPaths), secret: crypto.randomUUID() };
  async function configureEgress(config: Config): Promise<void> {
    const connections = listAllConnections(config);
    if (connections.some(({ hasConfiguredValue }) => !hasConfiguredValue)) await ensureSecretKey(hostPaths);
    await egress.applyConfig({
      connections,
      gatewaySocket,
      remoteGrants: listRemoteGrants(config.plugins),
      secretKey: getSecretKeySource(hostPaths),
      logFormat: settings.logFormat,
    });
  }
  const sandboxes = createSandboxes(hostPaths, kernel, log, tools.prepareDependencies, egress);
  const launcher: LauncherApi = {
    ...sandboxes.api,
    getKernelStatus: () => Promise.resolve(toKernelStatus(kernel)),
    callEgress: egress.callEgress,
    listRecentLines: (plugin) => Promise.resolve(log.listRecentLines(plugin)),
    saveOutcomes,
    reloadConfig,
  };
  const gateway: RpcChild<GatewayApi> = options.createGateway
    ? { api: options.createGateway(launcher), exited: new Promise(() => {}), kill: () => Promise.resolve() }
    : spawnRpcChild(hostPaths, buildGatewayCommand(host, settings), launcher, options.writeLog);
  const bundles = new DisposableStack();
  const stopping = Promise.withResolvers<void>();
  const ended = Promise.race([stopping.promise, gateway.exited]).then(async (exitStatus) => {
    await Promise.all([gateway.kill(), sandboxes.close(), egress.close()]);
    await removeDirectory(hostPaths.sockets);
    bundles.dispose();
    log.flush();
    if (exitStatus) throw new Error(`The gateway ended unexpectedly (${exitStatus}).`);
  });
  // A caller that only calls `stop` need not handle the rejection.
  ended.catch(() => {});

  let runtimeDirectory: string;
  /** What the gateway is applying, or applied last. */
  let latest: { config: Config; plan: Plan };
  let servingIds: string[] = [];
  async function preparePlan(nextConfig: Config): Promise<Plan> {
    const plan = await createPlan(nextConfig, runtimeDirectory);
    for (const notice of plan.notices) log.warn(notice);
    if (options.isSinglePlugin) plan.deployment.isComplete = false;
    sandboxes.allowVersions(plan);
    latest = { config: nextConfig, plan };
    return plan;
  }

  /** The plugins have been switched already, so a failed write cannot fail the load. */
  function saveOutcomes(outcomes: LoadOutcome[]): Promise<void> {
    return saveLoadState(latest.config, latest.plan.deployment.plugins, outcomes).catch((error) =>
      log.error("cannot save the load state; fix the cause and reload", {
        path: getLoadStatePath(hostPaths),
        error: getErrorMessage(error),
      })
    );
  }

  let servingConfig = initialConfig;
  async function applyConfig(restartAll: boolean): Promise<ReloadReport> {
    const nextConfig = await options.loadConfig();
    const { pending, ...selection } = deferUnreachableModels(
      nextConfig,
      servingConfig,
      settings.modelAddresses,
    );
    const applicableConfig = { ...nextConfig, ...selection, hostPaths, storage };
    const { deployment, notices } = await preparePlan(applicableConfig);
    await using cleanup = new AsyncDisposableStack();
    // A rejected deployment must not leave its versions runnable either.
    cleanup.defer(() => sandboxes.retainVersions(servingIds));
    cleanup.defer(() => configureEgress(servingConfig));
    // First, since a new version may make requests while it loads.
    await configureEgress(applicableConfig);
    const report = await gateway.api.applyDeployment(deployment, restartAll);
    servingIds = report.servingIds;
    servingConfig = applicableConfig;
    const hasChanged = (key: keyof Config) =>
      JSON.stringify(nextConfig[key]) !== JSON.stringify(initialConfig[key]);
    if (nextConfig.sandbox.kernel !== initialConfig.sandbox.kernel) pending.push("sandbox.kernel");
    return { ...report, notices, needsRestart: [...RESTART_KEYS.filter(hasChanged), ...pending] };
  }

  const runSerially = createQueue(1);
  function reloadConfig(restartAll = false): Promise<ReloadReport> {
    return runSerially(async () => {
      let report: ReloadReport | undefined;
      try {
        return report = await applyConfig(restartAll);
      } finally {
        await gateway.api.recordReload(report);
      }
    });
  }

  let draining: Promise<void> | undefined;
  async function drainGateway(): Promise<void> {
    const { stopTimeoutMs } = options;
    const seconds = 2 * sandboxes.getLongestTimeoutSeconds() + STOP_GRACE_SECONDS;
    const timer = setTimeout(stopping.resolve, stopTimeoutMs ?? seconds * 1000);
    const stopped = gateway.api.stop(stopTimeoutMs && stopTimeoutMs / 2)
      .catch((error) => log.error("stopping failed", { error: getErrorMessage(error) }));
    await Promise.race([stopped, stopping.promise]);
    clearTimeout(timer);
  }
  async function stop(force = false): Promise<void> {
    if (!force) await (draining ??= drainGateway());
    stopping.resolve();
    await ended.catch(() => {});
  }

  const socket = settings.terminal?.socket;
  const spawnClient = (entry: URL, args: string[]) =>
    spawnDeno(hostPaths, buildClientCommand(host, fileURLToPath(entry), args, socket!));

  try {
    runtimeDirectory = bundles.use(await tools.ensureBundle(host, "runtime")).directory;
    const { deployment, notices } = await preparePlan(initialConfig);
    // Not recursive, so that it fails if another process has already created this directory.
    Deno.mkdirSync(hostPaths.sockets, { mode: 0o700 });
    await configureEgress(initialConfig);
    sandboxes.prestartProcesses(deployment.maxProcesses);
    const web = {
      staticDir: join(hostPaths.root, "static"),
      buildDir: join(getBuildsDirectory(hostPaths), "unavailable"),
    };
    if (!settings.terminal) {
      await tools.ensureBundle(host, "web").then(
        (bundle) => web.buildDir = bundles.use(bundle).directory,
        (error) =>
          log.error("the web workspace is unavailable; the API still serves", {
            error: getErrorMessage(error),
          }),
      );
    }
    const started = await gateway.api.start({ ...settings, web }, deployment)
      .catch(async (error) => {
        // The gateway is exiting.
        if (error instanceof RpcClosedError) await ended;
        throw error;
      });
    servingIds = started.report.servingIds;
    await markDatabaseCreated(hostPaths, storage);
    await removeUnusedSandboxDirectories(hostPaths);
    return { ...started, hostPaths, log, socket, notices, reloadConfig, stop, ended, spawnClient };
  } catch (error) {
    stopping.resolve();
    // Rejects if the gateway has exited, which is then the cause of `error`.
    await ended;
    throw error;
  }
}
