import type { CallOutcome, CallTarget } from "../../protocol/call.ts";
import type { CallContext, Next } from "./catalog.ts";

/** The queue or the process that has a call. */
export interface CallHolder {
  releaseCall(call: InFlightCall, isSuccess: boolean): void;
  setWaitingInNext?(call: InFlightCall, isWaiting: boolean): void;
}

/** One call, from admission until its handler settles, its deadline passes or its process exits. */
export interface InFlightCall {
  readonly target: CallTarget;
  readonly context: CallContext;
  readonly next: Next | undefined;
  readonly startedAt: number;
  /** Kept after it is sent, because a call that a process has not started can be recalled. */
  readonly input: Uint8Array | string;
  /** `undefined` once the caller has its outcome. */
  resolve: ((outcome: CallOutcome) => void) | undefined;
  /** It was cancelled or timed out, and may no longer use the store or `next`. */
  isAborted: boolean;
  /** A time of the dispatcher's clock. While the call waits in `next`, the remaining milliseconds. */
  deadline: number;
  nextCallCount: number;
  pendingNextCount: number;
  holder: CallHolder | undefined;
  /** It is the hook that chose its run's process. */
  hasBoundRun: boolean;
  /** The runtime sets `id` and `sentTo` when it sends the call. */
  id: number;
  sentTo: { abortCall(id: number, cause: "timeout" | "cancelled"): void } | undefined;
  /** Set if `context` has a signal. */
  abortListener: Disposable | undefined;
}
