/** Produces run events from changes to a thread, for a run on this replica or on another. */
import { INITIAL_RUN_STATE, type RunState } from "../../protocol/http/run_state.ts";
import type { RunEvent, RunResult } from "../../protocol/http/threads.ts";
import type { ApprovalDecision } from "../../storage/threads/lease.ts";

/** An absent field is unchanged. `approvals` adds to the open ones, and `decisions` closes some. */
export interface RunUpdate extends Partial<Omit<RunState, "result">> {
  /** The index of the first of `messages` in the thread. */
  start?: number;
  decisions?: ApprovalDecision[];
  result?: RunResult | null;
}

export function createMessagesEvent(messages: RunState["messages"], start = 0): RunEvent {
  return { type: "messages", messages, ...start > 0 && { earlier_messages: start } };
}

/** Returns the events that apply `update` for a client whose state is `sent`; `undefined` if it has received none. */
export function createRunEvents(runId: string, sent: RunState | undefined, update: RunUpdate): RunEvent[] {
  const state = sent ?? INITIAL_RUN_STATE;
  const { title = null, messages = state.messages, partial, approvals = [], decisions = [], result } = update;
  const events: RunEvent[] = [];
  if (title !== null && title !== state.title) events.push({ type: "run", run_id: runId, title });

  const isAppend = sent?.messages.every((message, index) => message === messages[index]);
  const appended = isAppend ? messages.slice(state.messages.length) : [];
  if (!isAppend) events.push(createMessagesEvent(messages, update.start));
  for (const message of appended) events.push({ type: "message", message });

  if (partial) {
    // A `message` or `messages` event resets the client's partial text.
    const isContinued = isAppend && appended.length === 0 && state.partial?.message_id === partial.message_id;
    const text = partial.text.slice(isContinued ? state.partial!.text.length : 0);
    if (text !== "") events.push({ type: "delta", ...partial, text });
  }

  if (update.wait && update.wait.retry_at !== state.wait?.retry_at) {
    events.push({ type: "model_wait", wait: update.wait });
  }

  // A `messages` event resets the client's approvals, so those that are still open are repeated.
  const skippedIds = new Set(decisions.map(([approvalId]) => approvalId));
  if (isAppend) state.approvals.forEach(({ approval_id }) => skippedIds.add(approval_id));
  for (const { approval_id, call } of [...state.approvals, ...approvals]) {
    if (!skippedIds.has(approval_id)) events.push({ type: "approval", approval: { approval_id, call } });
    skippedIds.add(approval_id);
  }
  for (const [approval_id, approved] of decisions) {
    events.push({ type: "approval_answered", approval_id, approved });
  }
  if (result) events.push({ type: "done", ...result });
  return events;
}
