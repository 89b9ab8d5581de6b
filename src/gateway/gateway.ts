/**
 * The gateway: HTTP routes, accounts, the agent and storage. It cannot spawn, and never imports plugin code.
 * `main.ts` is the entry of its process.
 * @module
 */
import type { GatewayApi, LauncherApi, LoadReport } from "../protocol/ipc/control.ts";
import type { Deployment } from "../protocol/deployment.ts";
import { DEFAULT_LIMITS } from "../protocol/limits.ts";
import { createLog } from "../lib/log/log.ts";
import { createRecordingLog } from "../lib/log/recent_lines.ts";
import { PluginRegistry } from "./plugins/registry.ts";
import { UserProcessMonitor } from "./plugins/user_process_monitor.ts";
import { SYSTEM_CLOCK } from "../lib/async/clock.ts";
import { createAuthorizer } from "./authorization/authorize.ts";
import { createCredentialStore } from "../storage/connections/credential_store.ts";
import { type Connections, createConnections } from "./connections/connections.ts";
import { isMiddlewareOnly } from "./connections/middleware_access.ts";
import { createApp } from "./http/app.ts";
import { listenForSandboxes } from "./plugins/runtimes/deno/ipc_server.ts";
import { createRuntime } from "./plugins/runtimes/create_runtime.ts";
import { prepareRemoteServers } from "./plugins/runtimes/mcp/remote/http_transport.ts";
import { renewRemoteSessions } from "./connections/remote_sessions.ts";
import { startListener } from "./http/listener.ts";
import { observeCommittedEvents } from "../storage/events/insert_events.ts";
import { EventRecorder } from "./events/event_recorder.ts";
import { startRetention } from "./events/retention.ts";
import { createReloadEvent } from "./events/reload_event.ts";
import { openGatewayDatabase } from "./open_database.ts";
import { logUnhandledRejections } from "./report_error.ts";
import { createEgressLink } from "./egress_link.ts";

/** Added to the longest timeout, so that the last responses are written. */
const DRAIN_MARGIN_MS = 2000;

function assertRequiredPluginsLoaded({ plugins }: Deployment, { failed }: LoadReport): void {
  const fatal = failed.find(({ name }) => plugins.some((spec) => spec.name === name && spec.required));
  if (fatal) throw new Error(`The required plugin "${fatal.name}" did not load: ${fatal.error}`);
}

export function createGateway(launcher: LauncherApi): GatewayApi {
  /** What `start` has opened, closed in reverse order. */
  const opened = new AsyncDisposableStack();
  let registry: PluginRegistry;
  let connections: Connections;
  let events: EventRecorder;
  let drainTimeoutMs = Infinity;
  const egressLink = createEgressLink(launcher);

  const applyDeployment = (deployment: Deployment, restartAll?: boolean) =>
    connections.applyDeployment(deployment, () => registry.applyDeployment(deployment, restartAll));

  const start: GatewayApi["start"] = async (config, deployment) => {
    const log = createRecordingLog(createLog(config.logFormat));
    opened.defer(log.flush);
    opened.use(logUnhandledRejections(log));
    const database = opened.use(await openGatewayDatabase(config.storage, log));
    events = opened.use(new EventRecorder(database, log, SYSTEM_CLOCK));
    const db = observeCommittedEvents(database, (event) => events.reportCommittedEvent(event));
    connections = createConnections({
      config,
      db,
      credentials: egressLink.egress,
      log,
      clock: SYSTEM_CLOCK,
      onChange: (id, isSaved) => renewRemoteSessions(registry.plugins, id, isSaved),
    });
    opened.use(startRetention(db, log, SYSTEM_CLOCK, config.events.retentionDays));
    const ipcServer = opened.use(listenForSandboxes(config.ipcSocket));
    const { remoteAuthorization: authorization, findConnection } = connections;
    const environment = {
      launcher,
      egress: egressLink.egress,
      authorization,
      ipcServer,
      db,
      clock: SYSTEM_CLOCK,
      cwd: config.cwd,
      mode: config.mode,
    };
    const userProcesses = opened.use(
      new UserProcessMonitor({
        db,
        log,
        clock: SYSTEM_CLOCK,
        retireProcesses: (userId, user) => {
          for (const { spec: { name }, version, isGuard } of registry.plugins) {
            // Middleware runs for everyone.
            if (!user || !isGuard && !authorize(user, "list", { kind: "plugin", name })) {
              version?.retireUserProcesses(userId);
            }
          }
        },
        removeDirectories: (userId) => launcher.removeUserDirectories(userId),
      }),
    );
    registry = new PluginRegistry(launcher, {
      log,
      clock: SYSTEM_CLOCK,
      checkConnections: connections.checkConnections,
      remoteServers: {
        prepareSessions: () => prepareRemoteServers(environment),
        isImplicit: (name) => findConnection(name)?.isImplicit === true,
        listConnectedOwners: authorization.listConnectedOwners,
      },
      createRuntime: (options) => createRuntime(userProcesses.trackRuntime(options), environment),
      onToolChange: (plugin, target, userId) => events.emit({ type: "tool.change", plugin, target, userId }),
    });
    const authorize = createAuthorizer(registry, events);
    egressLink.serveApi({
      ...createCredentialStore(db),
      isMiddlewareOnly: (plugin, userId) => isMiddlewareOnly({ db, registry, authorize }, plugin, userId),
    });
    opened.defer(() => registry.stop());
    const report = await applyDeployment(deployment);
    assertRequiredPluginsLoaded(deployment, report);
    const { handle, auth, runs, triggers, closeMcpStreams } = await createApp(
      { authorize, config, connections, db, egress: egressLink.egress, events, registry, log },
      launcher,
    );
    opened.defer(() => triggers?.stop(0));

    const listener = startListener(config, handle, log);
    opened.defer(async () => {
      closeMcpStreams();
      const timeouts = registry.plugins.map(({ spec }) => spec.limits.timeoutSeconds);
      const longest = timeouts.length > 0 ? Math.max(...timeouts) : DEFAULT_LIMITS.timeoutSeconds;
      await Promise.all([
        listener.close(Math.min(longest * 1000, drainTimeoutMs) + DRAIN_MARGIN_MS),
        runs.drainRuns(drainTimeoutMs),
        triggers?.stop(Math.min(longest * 1000, drainTimeoutMs) + DRAIN_MARGIN_MS),
      ]);
    });
    log.flush();
    // An address that stands for all interfaces is not one that a browser can open.
    const base = config.server.publicUrl ?? listener.url.replace(/\/\/(0\.0\.0\.0|\[::\]):/, "//localhost:");
    connections.setBaseUrl(base);
    return {
      url: listener.url,
      setupUrl: auth.setupToken && `${base}/setup#token=${auth.setupToken}`,
      report,
    };
  };

  return {
    start: (config, deployment) =>
      start(config, deployment).catch(async (error) => {
        await opened.disposeAsync();
        throw error;
      }),
    applyDeployment,
    handleEgressRequest: egressLink.handleRequest,
    recordReload(report) {
      events.emit(createReloadEvent(report));
      return events.flush();
    },
    stop(timeoutMs) {
      drainTimeoutMs = timeoutMs ?? Infinity;
      return opened.disposeAsync();
    },
  };
}
