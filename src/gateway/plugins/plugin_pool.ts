import type { Clock } from "../../lib/async/clock.ts";
import { assertCondition } from "../../lib/errors.ts";
import type { Log } from "../../lib/log/log.ts";
import type { PluginSpec } from "../../protocol/deployment.ts";
import { MIDDLEWARE_DENIED } from "../../protocol/guards.ts";
import {
  EMPTY_REGISTRATION,
  extendRegistration,
  LATE_PER_USER,
} from "../../protocol/registration/registration_rules.ts";
import type { Registration } from "../../protocol/registration/types.ts";
import { INTERNAL_USER_ID } from "../../protocol/triggers.ts";
import type { CheckConnections } from "../connections/connection_check.ts";
import type { CallDispatcher } from "./call_dispatcher.ts";
import type { InFlightCall } from "./in_flight_call.ts";
import { LoadError } from "./plugin_error.ts";
import type { LoadResult, PluginRuntime, RuntimeOptions } from "./plugin_runtime.ts";
import type { PooledProcess } from "./pooled_process.ts";
import { logUncleanStop, ProcessGroup, type RegistrationEvent } from "./process_group.ts";
import { ProcessLimiter } from "./process_limiter.ts";
import { type RemoteServices, RemoteTools } from "./remote_tools.ts";
import { createConnectTool } from "./runtimes/mcp/remote/connect_tool.ts";
import { describeShutdownReason, type ShutdownReason } from "./shutdown_reason.ts";
import type { Denial, RemoteServer } from "../../protocol/mcp_server.ts";
import { listChangedTools, ServerState } from "./server_state.ts";

export interface PoolOptions {
  createRuntime(options: RuntimeOptions): PluginRuntime;
  limiter: ProcessLimiter;
  checkConnections?: CheckConnections;
  remoteServers?: RemoteServices;
  log: Log;
  clock: Clock;
  /** Called when `registration` or `middlewareDenied` of a serving pool changes. */
  onChange(): void;
  /** Called when an MCP server changes the description of a tool that callers have seen. */
  onToolChange?(pluginName: string, toolName: string, userId: string | undefined): void;
}

const countEntries = ({ tools, middleware, routes }: Registration) =>
  tools.length + middleware.length + routes.length;
const serializeReloadEntries = ({ middleware, routes }: Registration) => JSON.stringify([middleware, routes]);

/** One plugin version: its registration, which outlives its processes, and its zero or more processes. */
export class PluginPool {
  /** In force. A new process changes only its tools, so a guard that the process lacks fails closed. */
  registration!: Registration;
  /** What the first process registered in `install`. Any other registration is a late one. */
  initialRegistration!: Registration;
  /** One of its processes called `registerMiddleware` without the grant. */
  middlewareDenied = false;
  snapshots!: LoadResult["snapshots"];
  lastExit: ShutdownReason | undefined;
  /** Why the latest process did not start, until one does. */
  restartError: string | null = null;
  /** A call runs only if its user has these. A remote server's own is required once the server has asked for it. */
  requiredConnections: readonly string[];
  /** False while a remote server has not listed its tools without a user. */
  hasKnownTools = true;
  /** Set for a remote server. */
  remoteTools: RemoteTools | undefined;
  readonly serverState = new ServerState();
  readonly spec: PluginSpec;
  readonly #dispatcher: CallDispatcher;
  readonly #options: PoolOptions;
  /** Under `isolation: per_user` it only reads the registration, and gets no calls. */
  readonly #sharedGroup: ProcessGroup;
  /** By user id. The group of `INTERNAL_USER_ID` runs shared schedules and webhooks, in a process with no user. */
  readonly #userGroups = new Map<string, ProcessGroup>();
  /** With the middleware and routes of the serving processes, which take effect at a reload. */
  #latestRegistration!: Registration;

  constructor(spec: PluginSpec, dispatcher: CallDispatcher, options: PoolOptions) {
    this.spec = spec;
    this.#dispatcher = dispatcher;
    this.requiredConnections = spec.permissions.connections;
    // A session with a remote server is no process, so `sandbox.max_processes` does not count it.
    this.#options = spec.mcpServer?.kind === "url"
      ? { ...options, limiter: new ProcessLimiter(options.clock, options.log) }
      : options;
    this.#sharedGroup = this.#createGroup(undefined);
  }

  get state(): "running" | "restarting" | "idle" {
    if (this.#sharedGroup.isRestarting) return "restarting";
    return this.#hasServingProcess() ? "running" : "idle";
  }

  get needsReload(): boolean {
    return serializeReloadEntries(this.#latestRegistration) !== serializeReloadEntries(this.registration);
  }

  get #isServing(): boolean {
    return this.#dispatcher.pool === this;
  }

  /** Includes those that are loading, draining or stopping. */
  listProcesses(): PooledProcess[] {
    return this.#listGroups().flatMap(({ processes }) => [...processes]);
  }

  applyLateRegistrations(): void {
    this.registration = this.#latestRegistration;
  }

  /** Starts a process and reads its registration. Rejects with a `LoadError`. */
  async start(): Promise<void> {
    if (this.spec.mcpServer?.kind === "url") return await this.#startRemoteServer(this.spec.mcpServer);
    await this.#sharedGroup.loadFirstProcess();
    if (this.spec.isolation === "per_user") await this.#stopGroups([this.#sharedGroup]);
  }

  submitCall(call: InFlightCall): void {
    if (this.spec.isolation !== "per_user") return this.#sharedGroup.submitCall(call);
    this.#userGroups.getOrInsertComputed(call.context.principal.userId, this.#createGroup).submitCall(call);
  }

  /** Stops the processes of one user of a `per_user` plugin, once their calls have ended. */
  retireUserProcesses(userId: string): void {
    for (const process of this.#userGroups.get(userId)?.processes ?? []) process.retire();
  }

  /** Drains and stops every process. The dispatcher must not be using this pool. */
  async stop(): Promise<void> {
    await Promise.all([this.#stopGroups(this.#listGroups()), this.remoteTools?.stop()]);
  }

  /** Serves with no tools until the server has listed them. */
  async #startRemoteServer({ connection }: RemoteServer): Promise<void> {
    const { spec } = this;
    const { createRuntime, remoteServers, clock, log } = this.#options;
    const declaredConnections = connection !== undefined && remoteServers!.isImplicit(connection)
      ? []
      : spec.permissions.connections;
    this.registration = this.initialRegistration = this.#latestRegistration = EMPTY_REGISTRATION;
    this.snapshots = new Map();
    this.requiredConnections = declaredConnections;
    this.hasKnownTools = false;
    this.remoteTools = new RemoteTools({
      serverName: spec.name,
      clock,
      log,
      createRuntime: (userId, onEvent) =>
        createRuntime({ spec, userId, dispatcher: this.#dispatcher, withAssets: false, onEvent }),
      listConnectedOwners: () => remoteServers!.listConnectedOwners(connection!).catch(() => undefined),
      onTools: (userId, registration) => {
        if (userId === undefined) {
          this.initialRegistration = registration;
          this.requiredConnections = declaredConnections;
          this.hasKnownTools = true;
        }
        this.restartError = null;
        this.registration = { ...this.registration, mcpCapabilities: registration.mcpCapabilities };
        this.#updateServerTools({ userId }, registration);
      },
      onError: ({ details, failure }) => {
        const needsConnection = failure?.kind === "connection_required";
        this.restartError = needsConnection ? null : details.error;
        if (!needsConnection) return;
        this.requiredConnections = spec.permissions.connections;
        this.#adoptRegistration({ ...EMPTY_REGISTRATION, tools: [createConnectTool(spec.name)] });
      },
    });
    await remoteServers!.prepareSessions();
    await this.remoteTools.start(spec.required);
  }

  async #stopGroups(groups: ProcessGroup[]): Promise<void> {
    const reasons = await Promise.all(groups.map((group) => group.stop()));
    for (const reason of reasons.flat()) logUncleanStop(reason, { spec: this.spec, log: this.#options.log });
  }

  #listGroups(): ProcessGroup[] {
    return [this.#sharedGroup, ...this.#userGroups.values()];
  }

  #hasServingProcess(): boolean {
    return this.listProcesses().some(({ state }) => state === "serving");
  }

  readonly #createGroup = (groupKey: string | undefined): ProcessGroup => {
    const userId = groupKey === INTERNAL_USER_ID ? undefined : groupKey;
    const { spec } = this;
    const dispatcher = this.#dispatcher;
    const { createRuntime, limiter, clock, log } = this.#options;
    const logFields = { plugin: spec.name, ...userId !== undefined && { user_id: userId } };
    return new ProcessGroup({
      spec,
      userId,
      dispatcher,
      limiter,
      clock,
      log,
      createRuntime: (onEvent) =>
        createRuntime({ spec, userId, dispatcher, withAssets: this.snapshots === undefined, onEvent }),
      onRegistration: (event, process) => this.#handleRegistration(event, process),
      onFailure: (reason) => {
        this.lastExit = reason;
        const { kind } = reason;
        log.warn("plugin is restarting", {
          ...logFields,
          kind,
          reason: describeShutdownReason(reason, spec.limits),
        });
        dispatcher.metrics.recordFailure(kind);
      },
      onStartError: ({ details }) => {
        this.restartError = details.error;
        log.error("plugin failed to restart", { ...logFields, ...details });
      },
      onEmpty: () => groupKey !== undefined && this.#userGroups.delete(groupKey),
    });
  };

  #handleRegistration(event: RegistrationEvent, process: PooledProcess): void {
    if (event.type === "loaded") this.#acceptProcess(process, event);
    else if (event.type === "registered") this.#addLateRegistration(process, event.addition);
    else if (event.type === "toolsChanged") this.#updateServerTools(process, event.registration);
    else if (event.type === "listChanged") this.serverState.recordListChange(event.list, process.userId);
    else if (event.type === "denied") this.#recordDenial(event.denial);
    else this.#recordMiddlewareDenial();
  }

  /** A user's process may have tools of its own, since it has that user's state and credentials. */
  #updateServerTools({ userId }: Pick<PooledProcess, "userId">, registration: Registration): void {
    const { serverState, spec } = this;
    // While this version loads, callers see the tools of the one that it replaces.
    const { tools: sharedTools } = (this.#dispatcher.pool ?? this).registration;
    const previousTools = serverState.userTools.get(userId!) ?? sharedTools;
    for (const name of listChangedTools(previousTools, registration.tools)) {
      this.#options.onToolChange?.(spec.name, name, userId);
    }
    if (userId === undefined) return this.#adoptRegistration(registration);
    const hasChanged = serverState.setUserTools(userId, registration.tools, this.registration.tools);
    if (hasChanged && this.#isServing) this.#options.onChange();
  }

  #recordDenial(denial: Denial): void {
    if (!this.serverState.addDenial(denial)) return;
    this.#options.log.warn("MCP server was denied access", { plugin: this.spec.name, ...denial });
  }

  #acceptProcess(process: PooledProcess, { registration, snapshots }: LoadResult): void {
    process.registration = registration;
    this.snapshots ??= snapshots;
    this.initialRegistration ??= registration;
    this.registration ??= registration;
    this.#latestRegistration ??= registration;
    if (this.spec.mcpServer) this.#updateServerTools(process, registration);
    else if (process.userId === undefined && !this.#hasServingProcess()) {
      this.#adoptRegistration(registration);
    } else if (
      // A pinned process makes the group retire this one.
      serializeReloadEntries(registration) !== serializeReloadEntries(this.#latestRegistration) &&
      !this.listProcesses().some(({ isPinned }) => isPinned)
    ) {
      const error = "The plugin did not load: a new process registered different middleware or routes. " +
        "Register the same ones in every process, or run bulkhead reload if the plugin's files have changed.";
      throw new LoadError({ error });
    }
    this.restartError = null;
  }

  /** Puts the tools of `registration` in force, and keeps its middleware and routes for the next reload. */
  #adoptRegistration(registration: Registration): void {
    const { contributions, schedules, webhooks } = this.registration;
    this.#latestRegistration = { ...registration, contributions, schedules, webhooks };
    if (JSON.stringify(registration.tools) === JSON.stringify(this.registration.tools)) return;
    this.registration = { ...this.registration, tools: registration.tools };
    if (this.#isServing) this.#options.onChange();
  }

  #addLateRegistration(process: PooledProcess, addition: unknown): void {
    assertCondition(this.spec.isolation !== "per_user", LATE_PER_USER);
    const before = process.registration;
    const after = extendRegistration(before, addition, this.spec.permissions.agent);
    // Each message must consume part of the registration limits, or their number would be unbounded.
    assertCondition(
      after.contributions.length === before.contributions.length &&
        countEntries(after) > countEntries(before),
      "Only tools, middleware and routes can be registered after install",
    );
    process.registration = after;
    if (process.state !== "serving") return;
    process.hasLateRegistration = true;
    this.#adoptRegistration(after);
  }

  #recordMiddlewareDenial(): void {
    if (this.middlewareDenied) return;
    this.middlewareDenied = true;
    if (!this.#isServing) return;
    this.#options.log.error("runs and tool calls are refused", {
      plugin: this.spec.name,
      error: MIDDLEWARE_DENIED,
    });
    this.#options.onChange();
  }
}
