import type { Clock, Timer } from "../../lib/async/clock.ts";
import type { Log } from "../../lib/log/log.ts";
import type { PluginSpec } from "../../protocol/deployment.ts";
import type { CallDispatcher } from "./call_dispatcher.ts";
import { CallRouter } from "./call_router.ts";
import type { EnclosingHook } from "./catalog.ts";
import type { CallHolder, InFlightCall } from "./in_flight_call.ts";
import { LoadError } from "./plugin_error.ts";
import type { PluginRuntime, RuntimeEvent } from "./plugin_runtime.ts";
import { PooledProcess } from "./pooled_process.ts";
import type { ProcessLimiter } from "./process_limiter.ts";
import { describeShutdownReason, type ShutdownReason } from "./shutdown_reason.ts";

const FIRST_BACKOFF_MS = 100;
/** Below the default timeout, so that a queued call sees at least one restart attempt. */
const MAX_BACKOFF_MS = 15_000;
/** A process with this uptime was not part of a crash loop. */
const STABLE_UPTIME_MS = 30_000;
const IDLE_CHECK_INTERVAL_MS = 1000;
/** Additional processes stop after this time without load that needs them. */
const SHRINK_AFTER_MS = 10_000;
/** The same for one that has served a run, whose next hook can come after a slow model call. */
const SHRINK_AFTER_RUN_MS = 300_000;

/** The events that concern the whole plugin version. The listener throws to reject the process. */
export type RegistrationEvent = Extract<
  RuntimeEvent,
  { type: "loaded" | "registered" | "middlewareDenied" | "toolsChanged" | "listChanged" | "denied" }
>;

export interface GroupOptions {
  spec: PluginSpec;
  userId: string | undefined;
  dispatcher: CallDispatcher;
  limiter: ProcessLimiter;
  clock: Clock;
  log: Log;
  createRuntime(onEvent: (event: RuntimeEvent) => void): PluginRuntime;
  onRegistration(event: RegistrationEvent, process: PooledProcess): void;
  /** A serving process ended unexpectedly, or is being replaced. */
  onFailure(reason: ShutdownReason): void;
  onStartError(error: LoadError): void;
  /** The group has no process, queued call or back-off, and can be discarded. */
  onEmpty(): void;
}

function getRootHook(hook: EnclosingHook): EnclosingHook {
  return hook.outer ? getRootHook(hook.outer) : hook;
}

/**
 * Interchangeable processes and the calls that wait for them: all of a shared plugin's, or one user's. It starts one
 * process at a time, with back-off in a crash loop.
 */
export class ProcessGroup implements CallHolder {
  /** Includes those that are loading or draining. */
  readonly processes = new Set<PooledProcess>();
  /** The last process of a shared plugin failed. It is replaced without waiting for a call, since it may have held a timer. */
  isRestarting = false;
  readonly #options: GroupOptions;
  readonly #router = new CallRouter();
  #queuedCalls = new Set<InFlightCall>();
  /** Consecutive processes that ended before `STABLE_UPTIME_MS` without completing a call. */
  #crashCount = 0;
  /** From the request to the limiter until the process has loaded. */
  #isStarting = false;
  #isStopping = false;
  #isUpdateScheduled = false;
  #overloadedAt = -Infinity;
  #failedAt = -Infinity;
  #backoffTimer: Timer | undefined;
  #idleTimer: Timer | undefined;

  constructor(options: GroupOptions) {
    this.#options = options;
  }

  /** Starts the version's first process, and waits for it to load. Rejects with a `LoadError`. */
  async loadFirstProcess(): Promise<void> {
    const { limiter, clock, spec } = this.#options;
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    let isExpired = false;
    const expireRequest = () => {
      isExpired = true;
      const error = `The plugin did not load: all ${limiter.maxProcesses} sandbox processes are in use. ` +
        "Raise sandbox.max_processes.";
      reject(new LoadError({ error }));
    };
    const timer = clock.setTimeout(expireRequest, spec.limits.timeoutSeconds * 1000);
    limiter.requestProcess({
      isGrowth: false,
      confirmNeed: () => !isExpired,
      listRootHooks: () => [],
      onExhausted: expireRequest,
      startProcess: () => {
        timer.cancel();
        return this.#startProcess(resolve, reject);
      },
    });
    await promise.finally(() => timer.cancel());
  }

  /** Sends `call` to a process, or queues it until one can take it. */
  submitCall(call: InFlightCall): void {
    const process = this.#router.routeCall(call);
    if (process) return process.sendCall(call);
    call.holder = this;
    this.#queuedCalls.add(call);
    this.#requestProcessIfNeeded();
  }

  releaseCall(call: InFlightCall): void {
    this.#queuedCalls.delete(call);
  }

  /** Gives the queued calls back to the dispatcher, and drains and stops every process. */
  stop(): Promise<ShutdownReason[]> {
    this.#isStopping = true;
    this.isRestarting = false;
    this.#backoffTimer?.cancel();
    this.#idleTimer?.cancel();
    for (const call of [...this.#queuedCalls]) this.#options.dispatcher.resubmitCall(call);
    return Promise.all([...this.processes].map((process) => process.stop()));
  }

  #isOverloaded(): boolean {
    const { processes } = this.#router;
    if (this.#queuedCalls.values().some((call) => !this.#router.isBound(call))) return true;
    const availabilities = processes.map(({ runtime }) => runtime.availability);
    return availabilities.includes("saturated") && !availabilities.includes("available");
  }

  #needsProcess(): boolean {
    if (this.#isStopping) return false;
    const { processes } = this.#router;
    if (processes.length === 0) {
      // An idle process finishes its shutdown callbacks first, since they may write what `install` reads.
      return this.isRestarting ||
        this.#queuedCalls.size > 0 && !this.processes.values().some(({ isStopping }) => isStopping);
    }
    // The replacement of a process that has crashed is subject to the back-off.
    if (processes.some(({ runtime }) => runtime.availability === "ended")) return false;
    const { isolation, limits } = this.#options.spec;
    return isolation !== "per_user" && processes.length < limits.processes && !processes[0]!.isPinned &&
      this.#isOverloaded();
  }

  #requestProcessIfNeeded(): void {
    if (this.#isStarting || this.#backoffTimer || !this.#needsProcess()) return;
    this.#isStarting = true;
    this.#scheduleIdleChecks();
    const router = this.#router;
    this.#options.limiter.requestProcess({
      get isGrowth() {
        return router.processes.length > 0;
      },
      confirmNeed: () => this.#isStarting = this.#needsProcess(),
      listRootHooks: () =>
        [...this.#queuedCalls].flatMap(({ context: { enclosingHook } }) =>
          enclosingHook ? [getRootHook(enclosingHook)] : []
        ),
      startProcess: () => this.#startProcess(() => {}, (error) => this.#handleStartError(error)),
    });
  }

  #startProcess(onLoad: () => void, onError: (error: LoadError) => void): PooledProcess {
    const runtime = this.#options.createRuntime((event) => this.#handleEvent(process, event));
    const process: PooledProcess = new PooledProcess(runtime, this.#options, {
      onCapacity: () => this.#scheduleUpdate(),
      onRetire: () => {
        this.#router.removeProcess(process);
        this.#scheduleUpdate();
      },
      onSuccess: () => this.#crashCount = 0,
    });
    this.#isStarting = true;
    this.processes.add(process);
    runtime.start().then(onLoad, onError);
    return process;
  }

  #handleStartError(error: LoadError): void {
    this.#isStarting = false;
    if (this.#isStopping) return;
    this.#options.onStartError(error);
    this.#startBackoff();
    if (this.#router.processes.length > 0) return;
    // A replica that is not ready gets no call that would retry.
    this.isRestarting = this.#options.spec.isolation !== "per_user";
    for (const call of this.#queuedCalls) {
      this.#options.dispatcher.failCall(call, error.failure ?? { kind: "failed" });
    }
  }

  #handleEvent(process: PooledProcess, event: RuntimeEvent): void {
    switch (event.type) {
      case "loaded":
        this.#options.onRegistration(event, process);
        return this.#activateProcess(process);
      case "registered":
      case "middlewareDenied":
        this.#options.onRegistration(event, process);
        return this.#updateGroup();
      case "toolsChanged":
      case "listChanged":
      case "denied":
        return this.#options.onRegistration(event, process);
      case "statusChanged":
        return this.#updateGroup();
      case "recalled":
        return this.#resubmitCalls(event.calls);
      case "stuck":
        return this.#replaceProcess(process, event.reason);
      case "exited":
        if (process.state === "serving") this.#replaceProcess(process, event.reason);
        this.processes.delete(process);
        this.#options.limiter.releaseProcess(process);
        return this.#updateGroup();
    }
  }

  #activateProcess(process: PooledProcess): void {
    process.state = "serving";
    process.loadedAt = process.lastUsedAt = this.#options.clock.now();
    this.#isStarting = this.isRestarting = false;
    this.#router.addProcess(process);
    this.#scheduleIdleChecks();
    this.#updateGroup();
  }

  #resubmitCalls(calls: InFlightCall[]): void {
    for (const call of calls) {
      this.#router.unbindCall(call);
      this.#options.dispatcher.resubmitCall(call);
    }
    this.#queuedCalls = new Set([...this.#queuedCalls].sort((a, b) => a.startedAt - b.startedAt));
  }

  /** Deferred, because the caller is in the middle of changing a call's or a process's state. */
  #scheduleUpdate(): void {
    if (this.#isUpdateScheduled || this.#queuedCalls.size === 0) return;
    this.#isUpdateScheduled = true;
    queueMicrotask(() => {
      this.#isUpdateScheduled = false;
      this.#updateGroup();
    });
  }

  #updateGroup(): void {
    const { processes } = this.#router;
    // The tools in force are those of the process with a late registration.
    const pinned = processes.find(({ hasLateRegistration }) => hasLateRegistration) ??
      processes.find(({ isPinned }) => isPinned);
    if (pinned) { for (const process of processes) if (process !== pinned) process.retire(); }
    if (this.#queuedCalls.size > 0) this.#overloadedAt = this.#options.clock.now();
    for (const call of this.#queuedCalls) {
      const process = this.#router.routeCall(call);
      if (!process) continue;
      this.#queuedCalls.delete(call);
      process.sendCall(call);
    }
    this.#requestProcessIfNeeded();
  }

  #replaceProcess(process: PooledProcess, reason: ShutdownReason): void {
    if (process.state !== "serving") return;
    const { clock, spec, onFailure } = this.#options;
    if (clock.now() - process.loadedAt > STABLE_UPTIME_MS) this.#crashCount = 0;
    onFailure(reason);
    this.#startBackoff();
    // Its other calls drain while the new process loads.
    process.retire();
    this.isRestarting = spec.isolation !== "per_user" && this.#router.processes.length === 0;
  }

  #startBackoff(): void {
    const delayMs = this.#crashCount === 0
      ? 0
      : Math.min(FIRST_BACKOFF_MS * 2 ** (this.#crashCount - 1), MAX_BACKOFF_MS);
    this.#crashCount++;
    this.#failedAt = this.#options.clock.now();
    this.#backoffTimer?.cancel();
    this.#backoffTimer = this.#options.clock.setTimeout(() => {
      this.#backoffTimer = undefined;
      this.#updateGroup();
    }, delayMs);
  }

  #scheduleIdleChecks(): void {
    this.#idleTimer ??= this.#options.clock.setInterval(
      () => this.#stopIdleProcesses(),
      IDLE_CHECK_INTERVAL_MS,
    );
  }

  #stopIdleProcesses(): void {
    const { clock, spec: { limits }, onEmpty } = this.#options;
    const now = clock.now();
    const { processes } = this.#router;
    if (processes.some(({ runtime }) => runtime.availability !== "available")) this.#overloadedAt = now;
    if (now - this.#overloadedAt >= SHRINK_AFTER_MS) this.#router.clearUserAffinity();
    const idleTimeoutMs = limits.idleTimeoutSeconds * 1000 || Infinity;
    for (const process of processes.toReversed()) {
      const shrinkAfterMs = process.hasServedRun ? SHRINK_AFTER_RUN_MS : SHRINK_AFTER_MS;
      const timeoutMs = process === processes[0] ? idleTimeoutMs : Math.min(idleTimeoutMs, shrinkAfterMs);
      if (process.isEvictable && now - process.lastUsedAt >= timeoutMs) this.#stopIdleProcess(process);
    }
    // A recent failure keeps the group, so that its back-off continues.
    const isEmpty = this.processes.size === 0 && !this.#isStarting && now - this.#failedAt > STABLE_UPTIME_MS;
    if (!isEmpty) return;
    this.#idleTimer = void this.#idleTimer?.cancel();
    onEmpty();
  }

  async #stopIdleProcess(process: PooledProcess): Promise<void> {
    logUncleanStop(await process.stop(), this.#options);
  }
}

export function logUncleanStop(reason: ShutdownReason, { spec, log }: { spec: PluginSpec; log: Log }): void {
  if (reason.kind === "stopped") return;
  log.warn("plugin did not stop cleanly", {
    plugin: spec.name,
    reason: describeShutdownReason(reason, spec.limits),
  });
}
