/** Reads from the database the state of a run that is on another replica, suspended or finished. */
import { type Clock, waitForDelay } from "../../lib/async/clock.ts";
import { applyRunEvent, INITIAL_RUN_STATE, type RunState } from "../../protocol/http/run_state.ts";
import type { RunResult, Thread } from "../../protocol/http/threads.ts";
import type { Database } from "../../storage/database.ts";
import { findInterruptedAnswer } from "../../storage/threads/interrupted_answers.ts";
import type { ApprovalDecision } from "../../storage/threads/lease.ts";
import { MAX_ARCHIVED_RESULTS } from "../../storage/threads/run_results.ts";
import {
  findThread,
  isLeased,
  readMessagePage,
  readMessages,
  readOpenApprovals,
  type StoredThread,
  wasApproved,
} from "../../storage/threads/threads.ts";
import type { RunSubscriber } from "./event_publisher.ts";
import { pairToolCalls } from "./pairing.ts";
import { createRunEvents, type RunUpdate } from "./run_events.ts";

export const POLL_INTERVAL_MS = 200;
const INTERRUPTED_RESULT: RunResult = {
  status: "failed",
  detail: "The server stopped during this run. Send a message to go on.",
  reason: "server_stopped",
};
const EVICTED_RESULT: RunResult = {
  status: "failed",
  detail:
    `The outcome of this run is unknown: ${MAX_ARCHIVED_RESULTS} later runs have replaced it. Read the thread's messages.`,
};

export const hasActiveRun = (thread: StoredThread) => isLeased(thread) || thread.paused;

export function getLastRun(thread: StoredThread): RunResult | null {
  return thread.runId === null || hasActiveRun(thread) ? null : thread.result ?? INTERRUPTED_RESULT;
}

/**
 * Reads the last page of the messages before the index `end`. An interrupted run leaves calls without results. They get
 * the placeholders that the next run will store. Its unfinished answer is added likewise.
 */
export async function readThreadView(db: Database, thread: StoredThread, end?: number) {
  const [{ start, messages: stored }, approvals] = await Promise.all([
    readMessagePage(db, thread.id, end),
    readOpenApprovals(db, thread),
  ]);
  const interrupted = end === undefined && await findInterruptedAnswer(db, thread);
  if (interrupted && !stored.some(({ id }) => id === interrupted.id)) stored.push(interrupted);
  const status: Thread["status"] = approvals.length > 0
    ? "waiting"
    : hasActiveRun(thread)
    ? "running"
    : "idle";
  return {
    start,
    messages: status === "idle" && end === undefined ? pairToolCalls(stored) : stored,
    status,
    approvals,
  };
}

/** Reads the changes to `thread` since `previous`, whose state a client has as `sent`, from the index `sentStart`. */
async function readRunUpdate(
  db: Database,
  thread: StoredThread,
  previous: StoredThread | undefined,
  sent: RunState,
  sentStart: number,
): Promise<RunUpdate & { start: number }> {
  const isAppend = thread.rewrites === previous?.rewrites && (hasActiveRun(thread) || thread.result);
  const { start, messages } = isAppend
    ? {
      start: sentStart,
      messages: sent.messages.concat(await readMessages(db, thread.id, sentStart + sent.messages.length)),
    }
    : await readThreadView(db, thread);
  const approvals = await readOpenApprovals(db, thread);
  const decisions: ApprovalDecision[] = [];
  for (const { approval_id: id } of sent.approvals) {
    if (approvals.some(({ approval_id }) => approval_id === id)) continue;
    decisions.push([id, await wasApproved(db, thread.id, id)]);
  }
  // `thread` was read before `messages`, which may already have the complete message.
  const isStreaming = isLeased(thread) && !messages.some(({ id }) => id === thread.partial?.message_id);
  return {
    title: hasActiveRun(thread) ? thread.title : null,
    start,
    messages,
    partial: isStreaming ? thread.partial : null,
    wait: isLeased(thread) && !thread.partial ? thread.wait : null,
    approvals,
    decisions,
  };
}

/** Streams a run from the database until it ends, `subscriber` closes, or `transferSubscriber` returns `true`. */
export async function followRemoteRun(
  { db, clock }: { db: Database; clock: Clock },
  owner: string,
  first: StoredThread,
  subscriber: RunSubscriber,
  transferSubscriber: (thread: StoredThread) => boolean,
): Promise<void> {
  let thread: StoredThread | undefined = first;
  let previous: StoredThread | undefined;
  let sent = INITIAL_RUN_STATE;
  let sentStart = 0;
  while (thread) {
    const update = await readRunUpdate(db, thread, previous, sent, sentStart);
    sentStart = update.start;
    for (const event of createRunEvents(thread.runId!, previous && sent, update)) {
      subscriber.sendEvent(event);
      sent = applyRunEvent(sent, event);
    }
    if (!hasActiveRun(thread) || thread.runId !== first.runId) break;
    await waitForDelay(clock, POLL_INTERVAL_MS);
    if (!subscriber.isOpen() || transferSubscriber(thread)) return;
    previous = thread;
    thread = await findThread(db, owner, first.id);
  }
  subscriber.sendEvent({ type: "done", ...getRunResult(first, thread) });
  subscriber.close();
}

/** The outcome of the run that was current in `first`, given the thread's latest state. */
function getRunResult(first: StoredThread, thread: StoredThread | undefined): RunResult {
  if (!thread) return { status: "cancelled" };
  if (first.runId === null) return { status: "completed" };
  if (thread.runId === first.runId) return thread.result ?? INTERRUPTED_RESULT;
  const findResult = (runId?: string) => thread.archivedResults.find(({ run_id }) => run_id === runId);
  const archived = findResult(first.runId);
  if (archived) {
    const { run_id: _, ...result } = archived;
    return result;
  }
  // Eviction is oldest first: while an older outcome remains, this run's was not evicted but never written.
  const wasNeverWritten = thread.archivedResults.length < MAX_ARCHIVED_RESULTS ||
    findResult(first.archivedResults.at(-1)?.run_id) !== undefined;
  return wasNeverWritten ? INTERRUPTED_RESULT : EVICTED_RESULT;
}
