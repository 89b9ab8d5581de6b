import type { Clock } from "../../lib/async/clock.ts";
import type { PluginSpec } from "../../protocol/deployment.ts";
import type { Registration } from "../../protocol/registration/types.ts";
import type { CallHolder, InFlightCall } from "./in_flight_call.ts";
import { InputBudget } from "./input_budget.ts";
import type { PluginRuntime } from "./plugin_runtime.ts";
import type { LimitedProcess } from "./process_limiter.ts";
import type { ShutdownReason } from "./shutdown_reason.ts";

export interface ProcessListener {
  /** A queued call may fit now. */
  onCapacity(): void;
  /** The process receives no more calls. */
  onRetire(process: PooledProcess): void;
  onSuccess(): void;
}

/** A `PluginRuntime`, and the pool's accounting of its calls. */
export class PooledProcess implements CallHolder, LimitedProcess {
  readonly runtime: PluginRuntime;
  /** The only user that it serves, under `isolation: per_user`. */
  readonly userId: string | undefined;
  /** A `retired` process gets no new calls, and is stopped once it has none. */
  state: "loading" | "serving" | "retired" | "stopping" = "loading";
  /** What this process has registered, once it has loaded. */
  registration!: Registration;
  hasLateRegistration = false;
  /** A run may still need its memory between two hooks. */
  hasServedRun = false;
  /** Calls in flight that are within their deadlines. */
  callCount = 0;
  /** Every call so far. Between two readings with the same value and `callCount` 0, no call was in flight. */
  sentCallCount = 0;
  loadedAt = 0;
  lastUsedAt = 0;
  readonly #spec: PluginSpec;
  readonly #clock: Clock;
  readonly #listener: ProcessListener;
  readonly #inputBudget: InputBudget;
  #waitingCount = 0;

  constructor(
    runtime: PluginRuntime,
    { spec, userId, clock }: { spec: PluginSpec; userId: string | undefined; clock: Clock },
    listener: ProcessListener,
  ) {
    this.runtime = runtime;
    this.userId = userId;
    this.#spec = spec;
    this.#clock = clock;
    this.#listener = listener;
    this.#inputBudget = new InputBudget(spec.limits.memoryMb);
  }

  /** It has state that another process could not recreate, so it is its plugin's only one and is never idle. */
  get isPinned(): boolean {
    return this.state === "serving" && this.#spec.isolation !== "per_user" &&
      (this.hasLateRegistration || this.runtime.holdsTimer);
  }

  get isEvictable(): boolean {
    return this.state === "serving" && this.callCount === 0 && this.runtime.isQuiescent && !this.isPinned;
  }

  get isStopping(): boolean {
    return this.state === "stopping";
  }

  get isWaitingInNext(): boolean {
    return this.#waitingCount > 0;
  }

  canAcceptCall(call: InFlightCall): boolean {
    const { availability } = this.runtime;
    return availability !== "paused" && availability !== "ended" &&
      this.#inputBudget.admitsCall(call, this.#spec.name);
  }

  sendCall(call: InFlightCall): void {
    this.callCount++;
    this.sentCallCount++;
    this.#inputBudget.countCall(call, 1, false);
    call.holder = this;
    this.runtime.call(call);
  }

  setWaitingInNext(call: InFlightCall, isWaiting: boolean): void {
    this.#waitingCount += isWaiting ? 1 : -1;
    this.#inputBudget.countCall(call, -1, !isWaiting);
    if (this.#inputBudget.countCall(call, 1, isWaiting) && isWaiting) this.#listener.onCapacity();
  }

  releaseCall(call: InFlightCall, isSuccess: boolean): void {
    const isWaiting = call.pendingNextCount > 0;
    if (isWaiting) this.#waitingCount--;
    const wasCounted = this.#inputBudget.countCall(call, -1, isWaiting);
    if (--this.callCount === 0) this.lastUsedAt = this.#clock.now();
    if (this.state === "serving") {
      if (isSuccess) this.#listener.onSuccess();
      if (wasCounted) this.#listener.onCapacity();
    } else if (this.state === "retired" && this.callCount === 0) this.stop();
  }

  /** Stops the process once each of its calls has ended or passed its own deadline. */
  retire(): void {
    if (this.state !== "serving") return;
    if (this.callCount === 0) return void this.stop();
    this.state = "retired";
    this.#listener.onRetire(this);
  }

  /** Drains the calls for at most the plugin's timeout, runs the shutdown callbacks and waits for the exit. */
  stop(): Promise<ShutdownReason> {
    const wasServing = this.state === "serving";
    this.state = "stopping";
    if (wasServing) this.#listener.onRetire(this);
    return this.runtime.stop();
  }
}
