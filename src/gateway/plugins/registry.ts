import { createQueue } from "../../lib/async/queue.ts";
import { formatErrorWithCause } from "../../lib/errors.ts";
import type { Deployment, PluginSpec } from "../../protocol/deployment.ts";
import { MIDDLEWARE_DENIED } from "../../protocol/guards.ts";
import type { LauncherApi, LoadFailure, LoadOutcome, LoadReport } from "../../protocol/ipc/control.ts";
import { assertUniqueContributions } from "../../protocol/registration/contribution_rules.ts";
import type { Registration } from "../../protocol/registration/types.ts";
import { buildCatalog } from "./build_catalog.ts";
import type { CatalogConfig, CatalogSource } from "./catalog.ts";
import { type FailedLoad, ManagedPlugin } from "./managed_plugin.ts";
import { LoadError } from "./plugin_error.ts";
import { PluginPool, type PoolOptions } from "./plugin_pool.ts";
import { ProcessLimiter } from "./process_limiter.ts";
import { listRevokedGrants } from "./revocation.ts";
import { listToolsChangedSince, summarizeServerTools } from "./server_state.ts";
import { findUnmatchedReferences, summarizeTools } from "./tool_references.ts";

/** Starting more at once only makes each slower, until `install` exceeds its timeout. */
const MAX_PARALLEL_LOADS = Math.max(8, 2 * navigator.hardwareConcurrency);

interface LoadAttempt {
  spec: PluginSpec;
  plugin: ManagedPlugin;
  /** `undefined` if the serving version is unchanged. */
  result: PluginPool | FailedLoad | undefined;
}

/** Returns an error if two of `versions` register the same namespace or module. */
function findConflict(versions: { registration: Registration }[]): LoadError | undefined {
  try {
    assertUniqueContributions(versions.flatMap(({ registration }) => registration.contributions));
  } catch (error) {
    return new LoadError({ error: formatErrorWithCause(error) });
  }
}

function getOutcome({ spec, version, error, isGuard, denials }: ManagedPlugin): LoadOutcome {
  const registration = version?.initialRegistration;
  const tools = registration &&
    (spec.mcpServer ? summarizeServerTools(registration.tools) : summarizeTools(registration));
  return { name: spec.name, failed: error !== null, isGuard, tools, denials };
}

/** Applies deployments to the set of plugins, and publishes the resulting catalog. */
export class PluginRegistry implements CatalogSource {
  catalog = buildCatalog([], {
    agents: {},
    approvals: [],
    budgets: [],
    disabledEntries: [],
    pluginAccess: [],
    models: [],
    skills: [],
  });
  /** In source order, with those that failed to load. */
  plugins: ManagedPlugin[] = [];
  readonly #poolOptions: PoolOptions;
  readonly #launcher: LauncherApi;
  /** Versions that were replaced or removed, until they have ended. */
  readonly #pendingShutdowns = new Set<Promise<void>>();
  readonly #catalogListeners = new Set<() => void>();
  readonly #runSerially = createQueue(1);
  readonly #queueLoad = createQueue(MAX_PARALLEL_LOADS);

  constructor(launcher: LauncherApi, options: Omit<PoolOptions, "onChange" | "limiter">) {
    this.#launcher = launcher;
    this.#poolOptions = {
      ...options,
      limiter: new ProcessLimiter(options.clock, options.log),
      onChange: () => this.#publishCatalog(this.catalog),
    };
  }

  watchCatalog(listener: () => void): Disposable {
    this.#catalogListeners.add(listener);
    return { [Symbol.dispose]: () => void this.#catalogListeners.delete(listener) };
  }

  /**
   * Loads what has changed, in parallel, and then switches over in one step. What fails keeps its old version, if
   * the new grants cover that. Rejects, having changed nothing, if the config names a tool that does not exist.
   */
  applyDeployment(deployment: Deployment, restartAll = false): Promise<LoadReport> {
    return this.#runSerially(() => this.#loadAndSwitch(deployment, restartAll));
  }

  /** Stops every plugin, in reverse source order. */
  stop(): Promise<void> {
    return this.#runSerially(async () => {
      for (const plugin of this.plugins.toReversed()) await plugin.switchVersion(undefined);
      await Promise.all(this.#pendingShutdowns);
    });
  }

  async #loadAndSwitch(deployment: Deployment, restartAll: boolean): Promise<LoadReport> {
    this.#poolOptions.limiter.maxProcesses = deployment.maxProcesses;
    const unmatchedPlugins = new Map(this.plugins.map((plugin) => [plugin.spec.name, plugin]));
    const attempts = await Promise.all(deployment.plugins.map(async (spec): Promise<LoadAttempt> => {
      const plugin = unmatchedPlugins.get(spec.name) ?? new ManagedPlugin(spec, this.#poolOptions);
      unmatchedPlugins.delete(spec.name);
      const unchanged = !restartAll && !spec.loadError && plugin.version?.spec.id === spec.id &&
        plugin.version.state !== "restarting";
      if (unchanged) return { spec, plugin, result: undefined };
      const loadVersion = () => plugin.loadVersion(spec);
      // Waiting for a remote server takes no CPU, so it must not delay the other loads.
      const isRemote = spec.mcpServer?.kind === "url";
      return { spec, plugin, result: await (isRemote ? loadVersion() : this.#queueLoad(loadVersion)) };
    }));
    // Checked as a set, so that a namespace can move from a later plugin to an earlier one.
    const isConflictFree = !findConflict(
      attempts.map(({ plugin, result }) => result instanceof PluginPool ? result : plugin),
    );
    await this.#checkToolReferences(deployment, attempts, isConflictFree);

    const removed = [...unmatchedPlugins.keys()];
    const report: LoadReport = { loaded: [], unchanged: [], removed, failed: [], servingIds: [] };
    for (const plugin of unmatchedPlugins.values()) this.#trackShutdown(plugin.switchVersion(undefined));
    this.plugins = attempts.map(({ plugin }) => plugin);
    for (const attempt of attempts) {
      const { spec, plugin, result } = attempt;
      const wasGuard = deployment.previousGuards.includes(spec.name) ||
        plugin.spec.dataKey === spec.dataKey && plugin.isGuard;
      this.#reportToolChanges(attempt, deployment);
      const failure = this.#commitAttempt(attempt, isConflictFree);
      if (failure) report.failed.push(this.#recordFailure(plugin, spec, failure, wasGuard));
      else report[result ? "loaded" : "unchanged"].push(spec.name);
      if (plugin.version) report.servingIds.push(plugin.version.spec.id);
    }
    this.#publishCatalog(deployment);
    await this.#launcher.saveOutcomes(this.plugins.map(getOutcome));
    return report;
  }

  /**
   * If every plugin has loaded and a name in `approve` or `tool_groups` matches nothing, stops the new versions and
   * throws. Otherwise the name may belong to an absent plugin, and is logged.
   */
  async #checkToolReferences(deployment: Deployment, attempts: LoadAttempt[], isConflictFree: boolean) {
    const toolsByPlugin = new Map(attempts.flatMap(({ spec, plugin, result }) => {
      const version = result ?? plugin.version;
      return version instanceof PluginPool && version.hasKnownTools
        ? [[spec.name, summarizeTools(version.initialRegistration)]]
        : [];
    }));
    const isAllLoaded = deployment.isComplete && isConflictFree && toolsByPlugin.size === attempts.length;
    const unmatched = findUnmatchedReferences(deployment, toolsByPlugin);
    const errors = unmatched.filter(({ isPattern }) => isAllLoaded && !isPattern);
    if (errors.length > 0) {
      await Promise.all(attempts.map(({ result }) => result instanceof PluginPool && result.stop()));
      throw new Error(errors.map(({ message }) => message).join("\n"));
    }
    if (deployment.isComplete) { for (const { message } of unmatched) this.#poolOptions.log.warn(message); }
  }

  /** A server's pool compares its tools with those of the serving version. Without one, the last load's are used. */
  #reportToolChanges({ spec, plugin, result }: LoadAttempt, { previousServerTools }: Deployment): void {
    if (!spec.mcpServer || plugin.version || !(result instanceof PluginPool)) return;
    for (const name of listToolsChangedSince(previousServerTools, result.initialRegistration.tools)) {
      this.#poolOptions.onToolChange?.(spec.name, name, undefined);
    }
  }

  /** Puts the attempt's version in force, or returns its failure. */
  #commitAttempt({ plugin, result }: LoadAttempt, isConflictFree: boolean): FailedLoad | undefined {
    if (result instanceof PluginPool) {
      const conflict = this.#activateVersion(plugin, result, isConflictFree);
      if (conflict) return { error: conflict, middlewareDenied: result.middlewareDenied };
    } else if (result) {
      return result;
    } else {
      plugin.version!.applyLateRegistrations();
      plugin.clearFailure();
    }
    if (plugin.version!.middlewareDenied) {
      return { error: new LoadError({ error: MIDDLEWARE_DENIED }), middlewareDenied: true };
    }
  }

  /** Switches to a loaded version, unless another plugin has registered one of its names. */
  #activateVersion(
    plugin: ManagedPlugin,
    version: PluginPool,
    isConflictFree: boolean,
  ): LoadError | undefined {
    const conflict = !isConflictFree &&
      findConflict([...this.plugins.filter((other) => other !== plugin), version]);
    if (conflict) {
      this.#trackShutdown(version.stop());
      return conflict;
    }
    this.#trackShutdown(plugin.switchVersion(version));
    const { schedules, webhooks } = version.registration;
    this.#poolOptions.log.info("plugin loaded", {
      plugin: plugin.spec.name,
      source: plugin.spec.source,
      schedules: schedules.map(({ name, cron, timezone }) => `${name} (${cron} ${timezone})`).join(", ") ||
        undefined,
      webhooks: webhooks.map(({ name }) => name).join(", ") || undefined,
    });
  }

  #recordFailure(
    plugin: ManagedPlugin,
    spec: PluginSpec,
    failure: FailedLoad,
    wasGuard: boolean,
  ): LoadFailure {
    const { log } = this.#poolOptions;
    const { details } = failure.error;
    // After a late denial, the version that serves is itself the one that failed.
    const hasPreviousVersion = plugin.version &&
      !(plugin.spec.id === spec.id && plugin.version.middlewareDenied);
    const consequences = hasPreviousVersion ? [this.#reviewPreviousVersion(plugin, spec)] : [];
    plugin.setFailure(spec, failure, wasGuard);
    if (plugin.missingGuardReason) {
      consequences.push(
        `"${spec.name}" is a guard, because ${plugin.missingGuardReason}. ` +
          "Runs and tool calls are refused until it is fixed, disabled or deleted.",
      );
    }
    log.error("plugin failed to load", { plugin: spec.name, ...details });
    for (const consequence of consequences) log.warn(consequence, { plugin: spec.name });
    return { name: spec.name, ...details, consequences };
  }

  /** Stops the serving version unless `spec` grants all that it has, and returns a message that says which. */
  #reviewPreviousVersion(plugin: ManagedPlugin, spec: PluginSpec): string {
    const subject = `The previous version of "${spec.name}"`;
    const revoked = listRevokedGrants(plugin.spec, spec);
    // The name of a loose extension can pass to another file, or to a config entry.
    const isSamePlugin = plugin.spec.dataKey === spec.dataKey;
    if (isSamePlugin && revoked.length === 0) return `${subject} keeps serving.`;
    this.#trackShutdown(plugin.switchVersion(undefined));
    return isSamePlugin
      ? `${subject} was stopped, because it has access that the config no longer grants (${
        revoked.join(", ")
      }).`
      : `${subject} was stopped, because the name now belongs to another plugin.`;
  }

  #trackShutdown(shutdown: Promise<void>): void {
    this.#pendingShutdowns.add(shutdown);
    shutdown.then(() => this.#pendingShutdowns.delete(shutdown));
  }

  #publishCatalog(config: CatalogConfig): void {
    this.catalog = buildCatalog(this.plugins, config, this.catalog);
    for (const listener of this.#catalogListeners) listener();
  }
}
