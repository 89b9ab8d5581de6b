import { addAbortListener } from "node:events";
import type { Clock, Timer } from "../../lib/async/clock.ts";
import { InFlightMap, InFlightSet } from "../../lib/in_flight_map.ts";
import type { Log } from "../../lib/log/log.ts";
import { type CallFailure, type CallOutcome, type CallTarget, checkAdmission } from "../../protocol/call.ts";
import { CALL_ENDED } from "../../protocol/ipc/messages.ts";
import type { CheckConnections } from "../connections/connection_check.ts";
import { PluginMetrics } from "../telemetry/metrics.ts";
import type { CallContext, Next } from "./catalog.ts";
import type { InFlightCall } from "./in_flight_call.ts";
import type { PluginError } from "./plugin_error.ts";
import type { PluginPool } from "./plugin_pool.ts";
import type { JsonObject } from "../../lib/json/parse.ts";

/** One timer checks all of a plugin's deadlines, because a timer for each call costs more than the call. */
const SWEEP_INTERVAL_MS = 25;
/** Failures that the plugin's author or the operator must fix. The rest are the caller's. */
const LOGGED_FAILURES = new Set<CallFailure["kind"]>([
  "failed",
  "timeout",
  "result_too_large",
  "not_json",
  "busy",
  "storage_unavailable",
]);

/** The path of every call into one plugin: admission, deadline, cancellation, metrics and logging. */
export class CallDispatcher {
  readonly metrics = new PluginMetrics();
  /** For failures of calls and of their requests. */
  readonly log: Log;
  readonly #pluginName: string;
  readonly #clock: Clock;
  readonly #checkConnections: CheckConnections | undefined;
  readonly #calls = new InFlightSet<InFlightCall>();
  /** Calls that count toward `limits.concurrency`, which excludes those waiting in `next`. */
  #activeCount = 0;
  readonly #activeCountByUser = new InFlightMap<string, number>();
  #pool: PluginPool | undefined;
  #sweepTimer: Timer | undefined;

  constructor(pluginName: string, log: Log, clock: Clock, checkConnections?: CheckConnections) {
    this.#checkConnections = checkConnections;
    this.#pluginName = pluginName;
    this.log = log;
    this.#clock = clock;
  }

  /** The version that receives calls. */
  get pool(): PluginPool | undefined {
    return this.#pool;
  }

  /** Directs future calls to `pool`. Without a pool they fail. Stopping the previous pool moves its queued calls. */
  setPool(pool: PluginPool | undefined): void {
    this.#pool = pool;
  }

  call(
    target: CallTarget,
    input: Uint8Array | string,
    context: CallContext,
    next?: Next,
  ): Promise<CallOutcome> {
    return new Promise((resolve) => {
      const startedAt = this.#clock.now();
      const call: InFlightCall = {
        target,
        context,
        next,
        startedAt,
        input,
        resolve,
        isAborted: false,
        deadline: startedAt,
        nextCallCount: 0,
        pendingNextCount: 0,
        holder: undefined,
        hasBoundRun: false,
        id: 0,
        sentTo: undefined,
        abortListener: undefined,
      };
      const pool = this.#pool;
      if (!pool) return this.failCall(call, { kind: "failed" });
      const failure = this.#checkCall(call, pool);
      if (failure) return this.failCall(call, failure);
      call.deadline += pool.spec.limits.timeoutSeconds * 1000;
      this.#calls.add(call);
      this.#updateActiveCount(call, 1);
      this.#sweepTimer ??= this.#clock.setInterval(() => this.#sweepDeadlines(), SWEEP_INTERVAL_MS);
      call.abortListener = context.signal &&
        addAbortListener(context.signal, () => this.#abortCall(call, "cancelled"));
      const connections = pool.requiredConnections;
      // Middleware runs for everyone, so a hook is not checked.
      const check = connections.length > 0 && target.kind !== "hook" &&
        this.#checkConnections?.(connections, context.principal.userId);
      if (check) this.#submitAfterCheck(call, check);
      else pool.submitCall(call);
    });
  }

  /** Routes a call that no process has started again, to the version that serves now. */
  resubmitCall(call: InFlightCall): void {
    if (!this.#pool || call.isAborted) return this.failCall(call, { kind: "failed" });
    call.holder!.releaseCall(call, false);
    call.sentTo = undefined;
    this.#pool.submitCall(call);
  }

  completeCall(call: InFlightCall, json: string, mcpResult?: JsonObject): void {
    this.#releaseCall(call, true);
    this.#resolveCall(call, mcpResult ? { ok: true, json, mcpResult } : { ok: true, json });
    call.context.onHandlerEnd?.();
  }

  failCall(call: InFlightCall, failure: CallFailure, error?: PluginError): void {
    this.#releaseCall(call);
    this.#resolveCall(call, { ok: false, failure }, error);
    call.context.onHandlerEnd?.();
  }

  /** Runs `call.next`. Meanwhile the deadline is suspended, and the call does not count as active. */
  async runNext(call: InFlightCall, json: string): Promise<string> {
    if (!call.resolve) throw new Error(CALL_ENDED);
    if (call.pendingNextCount++ === 0) {
      call.deadline -= this.#clock.now();
      this.#updateActiveCount(call, -1);
      call.holder!.setWaitingInNext?.(call, true);
    }
    try {
      return await call.next!(json);
    } finally {
      if (--call.pendingNextCount === 0 && this.#calls.has(call)) {
        call.deadline += this.#clock.now();
        this.#updateActiveCount(call, 1);
        call.holder!.setWaitingInNext?.(call, false);
      }
    }
  }

  /** The wait, which may include a token's refresh, counts toward the call's deadline. */
  async #submitAfterCheck(call: InFlightCall, check: Promise<CallFailure | undefined>): Promise<void> {
    call.holder = { releaseCall() {} };
    const failure = await check;
    if (!this.#calls.has(call)) return;
    if (failure) this.failCall(call, failure);
    else this.resubmitCall(call);
  }

  #checkCall({ target, input, context }: InFlightCall, pool: PluginPool): CallFailure | undefined {
    const failure = checkAdmission(pool.registration, target, input);
    if (failure) return failure;
    if (context.signal?.aborted) return { kind: "cancelled" };
    const { concurrency } = pool.spec.limits;
    const userCount = this.#activeCountByUser.get(context.principal.userId) ?? 0;
    if (this.#activeCount >= concurrency || userCount >= Math.max(1, concurrency >> 1)) {
      return { kind: "busy" };
    }
  }

  #updateActiveCount(call: InFlightCall, change: 1 | -1): void {
    const { userId } = call.context.principal;
    const userCount = (this.#activeCountByUser.get(userId) ?? 0) + change;
    if (userCount === 0) this.#activeCountByUser.delete(userId);
    else this.#activeCountByUser.set(userId, userCount);
    this.#activeCount += change;
  }

  #releaseCall(call: InFlightCall, isSuccess = false): void {
    if (!this.#calls.delete(call)) return;
    call.holder!.releaseCall(call, isSuccess);
    if (call.pendingNextCount === 0) this.#updateActiveCount(call, -1);
  }

  #resolveCall(call: InFlightCall, outcome: CallOutcome, error?: PluginError): void {
    const { resolve, target, context } = call;
    if (!resolve) return;
    call.resolve = undefined;
    call.abortListener?.[Symbol.dispose]();
    const result = outcome.ok ? "ok" : outcome.failure.kind;
    this.metrics.recordCall(target.kind, result, (this.#clock.now() - call.startedAt) / 1000);
    if (result !== "ok" && LOGGED_FAILURES.has(result)) {
      const { kind, owner, name } = target;
      this.log.error("plugin call failed", {
        plugin: this.#pluginName,
        kind,
        owner,
        name,
        outcome: result,
        request_id: context.requestId,
        ...error,
      });
    }
    resolve(outcome);
  }

  /** A cancelled handler stays active and keeps its deadline until it settles, so cancelling bypasses neither limit. */
  #abortCall(call: InFlightCall, kind: "timeout" | "cancelled"): void {
    call.isAborted = true;
    call.sentTo?.abortCall(call.id, kind);
    if (kind === "timeout" || !call.sentTo) this.#releaseCall(call);
    this.#resolveCall(call, { ok: false, failure: { kind } });
    if (!call.sentTo) call.context.onHandlerEnd?.();
  }

  #sweepDeadlines(): void {
    if (this.#calls.size === 0) this.#sweepTimer = void this.#sweepTimer?.cancel();
    const now = this.#clock.now();
    for (const call of this.#calls) {
      if (call.pendingNextCount === 0 && now >= call.deadline) this.#abortCall(call, "timeout");
    }
  }
}
