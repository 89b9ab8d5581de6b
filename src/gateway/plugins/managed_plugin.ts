import { createRateLimitedLog } from "../../lib/log/rate_limit.ts";
import type { PluginSpec } from "../../protocol/deployment.ts";
import { getGuardReason, MIDDLEWARE_DENIED } from "../../protocol/guards.ts";
import {
  type ExtensionListing,
  listAccessKinds,
  toPermissionListing,
} from "../../protocol/http/plugin_listing.ts";
import { EMPTY_REGISTRATION } from "../../protocol/registration/registration_rules.ts";
import { getModelToolName } from "../../protocol/registration/tool_name.ts";
import type { Registration } from "../../protocol/registration/types.ts";
import { CallDispatcher } from "./call_dispatcher.ts";
import type { Plugin } from "./catalog.ts";
import { LoadError } from "./plugin_error.ts";
import { PluginPool, type PoolOptions } from "./plugin_pool.ts";
import type { ServerList } from "./plugin_runtime.ts";
import { describeShutdownReason } from "./shutdown_reason.ts";
import type { Denial } from "../../protocol/mcp_server.ts";

/** A version that did not load. */
export interface FailedLoad {
  error: LoadError;
  /** It called `registerMiddleware` without the grant. */
  middlewareDenied: boolean;
  denials?: Denial[];
}

/** One name in the deployment. It outlives the versions that reloads put behind it. */
export class ManagedPlugin implements Plugin {
  readonly dispatcher: CallDispatcher;
  readonly call: Plugin["call"];
  /** The spec of the version that serves, or of the latest attempt if none does. */
  spec: PluginSpec;
  /** Why the latest version did not load. */
  error: string | null = null;
  /** Why the latest version, which did not load, is a guard that no previous version substitutes for. */
  #failedGuardReason: string | undefined;
  /** Those of the latest version, if it did not load. */
  #failedDenials: Denial[] | undefined;
  readonly #poolOptions: PoolOptions;

  constructor(spec: PluginSpec, poolOptions: PoolOptions) {
    this.spec = spec;
    this.#poolOptions = poolOptions;
    const { log, clock, checkConnections } = poolOptions;
    // The pool's log is not rate-limited, or the calls that a crash fails would suppress the reason for it.
    this.dispatcher = new CallDispatcher(
      spec.name,
      createRateLimitedLog(log, spec.name),
      clock,
      checkConnections,
    );
    this.call = this.dispatcher.call.bind(this.dispatcher);
  }

  /** The version that serves. */
  get version(): PluginPool | undefined {
    return this.dispatcher.pool;
  }

  get registration(): Registration {
    return this.version?.registration ?? EMPTY_REGISTRATION;
  }

  get userTools(): Plugin["userTools"] {
    return this.version?.serverState.userTools;
  }

  countListChanges(list: ServerList, userId: string): number {
    return this.version?.serverState.countListChanges(list, userId) ?? 0;
  }

  /** What the latest version was denied. `undefined` unless it is an MCP server. */
  get denials(): Denial[] | undefined {
    return this.spec.mcpServer && (this.#failedDenials ?? this.version?.serverState.denials ?? []);
  }

  /** Why it is a guard whose middleware is not in force, if it is one. */
  get missingGuardReason(): string | undefined {
    if (this.version?.middlewareDenied) return getGuardReason(this.spec, { middlewareDenied: true });
    return this.#failedGuardReason;
  }

  /** It has middleware in force, or is a missing guard. */
  get isGuard(): boolean {
    return this.registration.middleware.length > 0 || this.missingGuardReason !== undefined;
  }

  /** Loads a version beside the one that serves. */
  async loadVersion(spec: PluginSpec): Promise<PluginPool | FailedLoad> {
    if (spec.loadError) return { error: new LoadError({ error: spec.loadError }), middlewareDenied: false };
    const version = new PluginPool(spec, this.dispatcher, this.#poolOptions);
    return await version.start().then(
      () => version,
      (error: LoadError) => ({
        error,
        middlewareDenied: version.middlewareDenied,
        denials: version.serverState.denials,
      }),
    );
  }

  /** Records that `spec` did not load. `wasGuard` is the plugin's state before this attempt. */
  setFailure(spec: PluginSpec, { error, middlewareDenied, denials }: FailedLoad, wasGuard: boolean): void {
    this.#failedDenials = denials;
    this.error = error.details.error;
    if (!this.version) this.spec = spec;
    // A previous version substitutes for a guard only if it is a guard itself.
    const hasSubstitute = this.version !== undefined &&
      getGuardReason(this.spec, { wasGuard: this.registration.middleware.length > 0 }) !== undefined;
    this.#failedGuardReason = hasSubstitute
      ? undefined
      : getGuardReason(spec, { middlewareDenied, wasGuard });
  }

  clearFailure(): void {
    this.error = null;
    this.#failedDenials = undefined;
    this.#failedGuardReason = undefined;
  }

  /** Sends calls to `version` from now on, and resolves once the previous version has drained and exited. */
  async switchVersion(version: PluginPool | undefined): Promise<void> {
    const previous = this.version;
    this.spec = version?.spec ?? this.spec;
    this.clearFailure();
    this.dispatcher.setPool(version);
    await previous?.stop();
  }

  getListing(): ExtensionListing {
    const { version, spec: { name, scope, source, permissions, ui } } = this;
    const { contributions, tools, middleware, routes } = this.registration;
    return {
      name,
      scope,
      source,
      state: version?.state ?? "failed",
      restarts: this.dispatcher.metrics.restartCount,
      last_exit: version?.lastExit ? describeShutdownReason(version.lastExit, version.spec.limits) : null,
      last_exit_kind: version?.lastExit?.kind ?? null,
      error: this.error ?? version?.restartError ?? (version?.middlewareDenied ? MIDDLEWARE_DENIED : null),
      needs_reload: version?.needsReload ?? false,
      access: listAccessKinds(permissions),
      permissions: toPermissionListing(permissions),
      ui,
      namespaces: contributions.map(({ namespace }) => namespace),
      tools: [
        ...contributions.flatMap((each) =>
          each.tools.map((tool) => getModelToolName(each.namespace, tool.name))
        ),
        ...tools.map((tool) => tool.name),
      ],
      middleware: middleware.map((each) => each.name),
      routes: routes.map(({ prefix }) => prefix),
      ...this.spec.mcpServer && { mcp_server: { kind: this.spec.mcpServer.kind, denials: this.denials! } },
    };
  }
}
