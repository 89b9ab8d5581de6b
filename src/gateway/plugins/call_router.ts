import type { InFlightCall } from "./in_flight_call.ts";
import type { PooledProcess } from "./pooled_process.ts";

/** The oldest binding is removed first. Its run has almost certainly ended. */
const MAX_BOUND_RUNS = 10_000;

const getRunId = ({ target, context }: InFlightCall) => target.kind === "hook" ? context.runId : undefined;

/** Chooses among interchangeable processes. */
export class CallRouter {
  /** Those that receive calls, oldest first. */
  processes: readonly PooledProcess[] = [];
  /** A user without an entry prefers the oldest process. */
  readonly #processByUser = new Map<string, PooledProcess>();
  readonly #processByRun = new Map<string, PooledProcess>();

  addProcess(process: PooledProcess): void {
    this.processes = [...this.processes, process];
  }

  removeProcess(process: PooledProcess): void {
    this.processes = this.processes.filter((other) => other !== process);
    for (const bindings of [this.#processByUser, this.#processByRun]) {
      for (const [key, bound] of bindings) if (bound === process) bindings.delete(key);
    }
  }

  /** Makes every user prefer the oldest process, so that the others become idle. */
  clearUserAffinity(): void {
    this.#processByUser.clear();
  }

  /** Whether `call` is a hook of a run that has a process, which is then the only one that can take it. */
  isBound(call: InFlightCall): boolean {
    const runId = getRunId(call);
    return runId !== undefined && this.#processByRun.has(runId);
  }

  /** Returns the process that must get `call` now, or `undefined` if the call has to wait. */
  routeCall(call: InFlightCall): PooledProcess | undefined {
    const runId = getRunId(call);
    if (runId === undefined) return this.#selectProcess(call);
    const bound = this.#processByRun.get(runId);
    if (bound) return bound.canAcceptCall(call) ? bound : undefined;
    const process = this.#selectProcess(call);
    if (!process) return;
    if (this.#processByRun.size >= MAX_BOUND_RUNS) {
      this.#processByRun.delete(this.#processByRun.keys().next().value!);
    }
    this.#processByRun.set(runId, process);
    process.hasServedRun = call.hasBoundRun = true;
    return process;
  }

  /** Undoes the binding that `call` created, because its process never started it. */
  unbindCall(call: InFlightCall): void {
    if (call.hasBoundRun) this.#processByRun.delete(call.context.runId!);
    call.hasBoundRun = false;
  }

  #selectProcess(call: InFlightCall): PooledProcess | undefined {
    const { processes } = this;
    if (processes.length <= 1) return processes[0]?.canAcceptCall(call) ? processes[0] : undefined;
    const { userId } = call.context.principal;
    const preferred = this.#processByUser.get(userId) ?? processes[0]!;
    if (preferred.runtime.availability === "available" && preferred.canAcceptCall(call)) return preferred;
    const process = processes.toSorted((a, b) => a.callCount - b.callCount)
      .find((candidate) => candidate.canAcceptCall(call));
    if (process) this.#processByUser.set(userId, process);
    return process;
  }
}
