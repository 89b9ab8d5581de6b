import type { Clock, Timer } from "../../lib/async/clock.ts";
import type { Log } from "../../lib/log/log.ts";
import type { EnclosingHook } from "./catalog.ts";

/** Waiting requests are polled, so that completing a call does no work for the limiter. */
const POLL_INTERVAL_MS = 25;
const WARNING_INTERVAL_MS = 60_000;

/** A process, from its start until it has exited. */
export interface LimitedProcess {
  /** It has no call, and may be stopped. */
  readonly isEvictable: boolean;
  /** It is never stopped as idle. */
  readonly isPinned: boolean;
  readonly isStopping: boolean;
  readonly isWaitingInNext: boolean;
  readonly lastUsedAt: number;
  stop(): unknown;
}

/** The need for one more process. */
export interface ProcessRequest {
  /** The plugin has a process already, so this request has the lowest priority. */
  readonly isGrowth: boolean;
  /** Returning false removes the request. */
  confirmNeed(): boolean;
  /** Returns the outermost wrap hook of each waiting call that runs inside one. */
  listRootHooks(): EnclosingHook[];
  startProcess(): LimitedProcess;
  /** Called while every process is pinned, so that none will be evicted. */
  onExhausted?(): void;
}

/** Enforces `sandbox.max_processes` across all plugins. */
export class ProcessLimiter {
  maxProcesses = Infinity;
  readonly #clock: Clock;
  readonly #log: Log;
  readonly #processes = new Set<LimitedProcess>();
  readonly #requests = new Set<ProcessRequest>();
  /** The one chain of wrap hooks that may exceed `maxProcesses`, until it ends. */
  #exemptHook: EnclosingHook | undefined;
  #pollTimer: Timer | undefined;
  #warnedAt = -Infinity;

  constructor(clock: Clock, log: Log) {
    this.#clock = clock;
    this.#log = log;
  }

  /** Starts the process now if the limit allows, and otherwise once another has exited. */
  requestProcess(request: ProcessRequest): void {
    this.#requests.add(request);
    this.#grantRequests();
  }

  releaseProcess(process: LimitedProcess): void {
    this.#processes.delete(process);
    this.#grantRequests();
  }

  #grantRequests(): void {
    for (const request of this.#requests) if (!request.confirmNeed()) this.#requests.delete(request);
    // A call inside a wrap hook is first, because the hook occupies a process until that call ends.
    const { nested = [], first = [], growth = [] } = Object.groupBy(
      this.#requests,
      (request) => request.isGrowth ? "growth" : request.listRootHooks().length > 0 ? "nested" : "first",
    );
    for (const request of [...nested, ...first, ...growth]) {
      if (this.#processes.size >= this.maxProcesses) break;
      this.#grantRequest(request);
    }
    if (this.#requests.size > 0 || this.#processes.size > this.maxProcesses) {
      this.#evictProcesses();
      this.#preventDeadlock(nested);
      this.#pollTimer ??= this.#clock.setInterval(() => this.#pollRequests(), POLL_INTERVAL_MS);
    } else this.#pollTimer = void this.#pollTimer?.cancel();
  }

  #grantRequest(request: ProcessRequest): void {
    if (this.#requests.delete(request)) this.#processes.add(request.startProcess());
  }

  #pollRequests(): void {
    const isExhausted = this.#processes.values().every(({ isPinned, isStopping }) => isPinned && !isStopping);
    if (isExhausted) { for (const request of this.#requests) request.onExhausted?.(); }
    this.#grantRequests();
    const now = this.#clock.now();
    if (now - this.#warnedAt < WARNING_INTERVAL_MS) return;
    if (this.#requests.values().every(({ isGrowth }) => isGrowth)) return;
    this.#warnedAt = now;
    this.#log.warn("plugins are waiting for a process (sandbox.max_processes)", {
      max_processes: this.maxProcesses,
    });
  }

  /** Stops one idle process for each waiting request, the least recently used first. */
  #evictProcesses(): void {
    const remaining = [...this.#processes].filter(({ isStopping }) => !isStopping);
    const excessCount = remaining.length + this.#requests.size - this.maxProcesses;
    if (excessCount <= 0) return;
    const evictable = remaining.filter(({ isEvictable }) => isEvictable);
    evictable.sort((a, b) => a.lastUsedAt - b.lastUsedAt);
    for (const process of evictable.slice(0, excessCount)) process.stop();
  }

  /** If every process may be waiting for one of the `nested` requests, lets one chain of hooks exceed the limit. */
  #preventDeadlock(nested: ProcessRequest[]): void {
    const isStalled = (process: LimitedProcess) =>
      !process.isStopping && (process.isWaitingInNext || process.isPinned);
    for (const request of nested) {
      if (!this.#requests.has(request)) continue;
      if (!this.#processes.values().every(isStalled)) return;
      const rootHooks = request.listRootHooks();
      if (this.#exemptHook?.isSettled !== false) this.#exemptHook = rootHooks[0];
      if (rootHooks.includes(this.#exemptHook!)) return this.#grantRequest(request);
    }
  }
}
