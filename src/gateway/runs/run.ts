/** One run on the replica that has its lease: its start, its heartbeat and its termination. */
import type { Timer } from "../../lib/async/clock.ts";
import type { RunEndReason, RunResult } from "../../protocol/http/threads.ts";
import type { HumanMessage } from "../../sdk/types/messages.ts";
import type { MessageSplice, ThreadClaim } from "../../storage/threads/lease.ts";
import { readMessagePage } from "../../storage/threads/threads.ts";
import { refreshRunAccess } from "../authorization/run_access.ts";
import { MAX_REQUEST_BYTES } from "../context/budget.ts";
import type { CallContext } from "../plugins/catalog.ts";
import { reportError } from "../report_error.ts";
import { finalizeRun, runAgentLoop } from "./agent_loop.ts";
import { createApprovals } from "./approvals.ts";
import { prependEarlierMessages } from "./earlier_messages.ts";
import { createRunEventPublisher, type RunSubscriber } from "./event_publisher.ts";
import { createJournal } from "./journal.ts";
import { type CallResult, getUnansweredCalls } from "./pairing.ts";
import { createUsageRecorder } from "./step_usage.ts";
import { createTranscript } from "./transcript.ts";
import { type RunContext, RunEndError, type RunServices, type Task, TOKEN_REVOKED_MESSAGE } from "./types.ts";

/** The interval of lease renewals, each of which also reads the requests from other replicas. */
const HEARTBEAT_INTERVAL_MS = 500;
/** How long state hooks may continue after an interruption. */
const HOOK_GRACE_MS = 3000;
/** A run that only waits for approvals, and has no subscriber, is suspended after this time. */
const SUSPEND_AFTER_MS = 60_000;

/** Stored as JSON in `threads.pause`, so its keys must not change. */
export interface Pause {
  task: Task;
  draft: MessageSplice;
  results: [callId: string, result: CallResult][];
}

export interface NewRun {
  task: Task;
  userMessage: HumanMessage;
  subscriber: RunSubscriber;
  /** Whether the subscriber needs the stored messages, given the ID of the last one. */
  needsTranscript(lastMessageId: string | null): boolean;
}

export type Run = ReturnType<typeof launchRun>;

/** Starts `newRun`, or without it resumes the claimed thread's paused run. */
export function launchRun(
  services: RunServices,
  runId: string,
  claim: ThreadClaim,
  context: CallContext,
  newRun?: NewRun,
) {
  const { db, log, clock, runUpdates } = services;
  const pause = claim.pause as Pause | undefined;
  const { task } = newRun ?? pause!;
  const toolResults = new Map(pause?.results);
  const transcript = createTranscript(claim.entries, claim.offset, pause?.draft);
  const wrapSubscriber = (subscriber: RunSubscriber) =>
    claim.offset === 0 ? subscriber : prependEarlierMessages(
      subscriber,
      () => readMessagePage(db, context.threadId!, claim.offset),
      (error) => reportError(error, log, "could not read a thread", context.requestId),
    );
  const creator = newRun && wrapSubscriber(newRun.subscriber);
  if (newRun?.needsTranscript(transcript.stored.at(-1)?.id ?? null)) {
    creator!.sendEvent({ type: "messages", messages: transcript.stored });
  }
  const publisher = createRunEventPublisher(
    runId,
    { title: claim.title, messages: transcript.stored, approvals: claim.approvals },
    creator,
  );
  const journal = createJournal({
    lease: claim.lease,
    savePartial: runUpdates.savePartial,
    publisher,
    transcript,
    clock,
    getPause,
    onFailure: abortRun,
  });
  const approvals = createApprovals(claim.approvals, journal);
  const runController = new AbortController();
  const hookController = new AbortController();
  const ended = Promise.withResolvers<void>();
  // A copy, because `refreshRunAccess` changes it.
  const principal = { ...context.principal };
  const run: RunContext = {
    ...services,
    ...createUsageRecorder(services, context),
    task,
    toolResults,
    transcript,
    journal,
    approvals,
    capacity: MAX_REQUEST_BYTES,
    callContext: { ...context, principal, signal: runController.signal },
    hookContext: { ...context, principal, signal: hookController.signal },
  };
  let heartbeatTimer = clock.setTimeout(renewLease, HEARTBEAT_INTERVAL_MS);
  let graceTimer: Timer | undefined;
  let lastActiveMs = clock.now();
  let isClosing = false;

  const isPaused = () => approvals.getPendingCallIds().length > 0;
  const isBlockedOnApprovals = () =>
    isPaused() &&
    (getUnansweredCalls(transcript.messages) ?? []).every(({ id }) =>
      toolResults.has(id) || approvals.getPendingCallIds().includes(id)
    );

  function getPause(): Pause | undefined {
    if (!isPaused()) return;
    return {
      task: { ...task },
      draft: transcript.diffFromStored(transcript.messages),
      results: [...toolResults],
    };
  }

  function toRunResult(error: unknown): RunResult {
    if (error instanceof RunEndError) {
      const { status, message, reason } = error;
      return { status, detail: message || undefined, ...reason && { reason } };
    }
    const { kind, message } = reportError(error, log, "run failed", context.requestId);
    return { status: "failed", detail: message, reason: kind };
  }

  function interruptRun(...reason: ConstructorParameters<typeof RunEndError>): void {
    runController.abort(new RunEndError(...reason));
    if (!isClosing) graceTimer ??= clock.setTimeout(() => hookController.abort(), HOOK_GRACE_MS);
  }

  /** Aborts all work and prevents further writes. The streams close after `lastWrite`. */
  function closeRun(lastWrite: Promise<void>): void {
    isClosing = true;
    journal.sealQueue();
    heartbeatTimer.cancel();
    graceTimer?.cancel();
    interruptRun("cancelled");
    hookController.abort();
    lastWrite.then(publisher.closeSubscribers).then(ended.resolve);
  }

  /** Ends a run that can no longer write. Without `error`, its lease was lost. */
  function abortRun(
    error: unknown = new RunEndError(
      "failed",
      "This thread was deleted, or another run took it over.",
      "lease_lost",
    ),
  ): void {
    publisher.publishUpdate({ result: toRunResult(error) });
    closeRun(Promise.resolve());
  }

  /** Releases the lease and leaves the pause in the database, for the replica that receives the decision. */
  function suspendRun(): void {
    journal.saveChange({ release: null });
    closeRun(journal.flushWrites());
  }

  async function renewLease(): Promise<void> {
    try {
      const renewal = await runUpdates.renewLease(claim.lease, publisher.getModelWait(), task.tokenId);
      if (isClosing) return;
      if (!renewal) return abortRun();
      const accessError = refreshRunAccess(run, principal, renewal.owner);
      if (renewal.isCancelling || renewal.owner.disabled) interruptRun("cancelled");
      else if (renewal.isTokenRevoked) interruptRun("cancelled", TOKEN_REVOKED_MESSAGE, "access_revoked");
      else if (accessError) interruptRun(accessError.status, accessError.message, accessError.reason);
      for (const decision of renewal.decisions) approvals.answerApproval(...decision);
    } catch {
      // The database may recover before the run's next write. Otherwise that write ends the run.
      if (isClosing) return;
    }
    if (publisher.hasSubscribers() || !isBlockedOnApprovals()) lastActiveMs = clock.now();
    if (clock.now() - lastActiveMs > SUSPEND_AFTER_MS) suspendRun();
    else heartbeatTimer = clock.setTimeout(renewLease, HEARTBEAT_INTERVAL_MS);
  }

  async function executeRun(): Promise<void> {
    const { signal } = runController;
    const handleError = (error: unknown) => toRunResult(signal.aborted ? signal.reason : error);
    const loopResult = await runAgentLoop(run, newRun?.userMessage).catch(handleError);
    if (isClosing) return;
    const finalizeResult = await finalizeRun(run).catch(handleError);
    if (isClosing) return;
    const failure = loopResult?.status === "completed" ? finalizeResult : loopResult ?? finalizeResult;
    journal.finishRun(failure ?? loopResult ?? { status: "completed" });
    closeRun(journal.flushWrites());
  }

  executeRun().catch(abortRun);
  return {
    /** Resolves when this replica has released the run. Never rejects. */
    ended: ended.promise,
    /** The run is releasing its lease, and accepts no more decisions or subscribers. */
    isClosing: () => isClosing,
    addSubscriber: (subscriber: RunSubscriber, storedTitle: string) =>
      publisher.addSubscriber(wrapSubscriber(subscriber), storedTitle),
    answerApproval: approvals.answerApproval,
    cancelRun: (detail?: string, reason?: RunEndReason) => interruptRun("cancelled", detail, reason),
    /** For shutdown: suspends the run if it only waits for approvals. With `force`, suspends or ends it in any state. */
    releaseThread(force: boolean): void {
      if (force ? isPaused() : isBlockedOnApprovals()) suspendRun();
      else if (force) {
        interruptRun(
          "failed",
          "The server shut down during this run. Send a message to go on.",
          "server_stopped",
        );
      }
    },
  };
}
