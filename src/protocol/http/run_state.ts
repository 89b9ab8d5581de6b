/** The state of a run as a pure function of its events, shared by the gateway and its clients. */
import type { Message } from "../../sdk/types/messages.ts";
import type { Approval, ModelWait, RunEvent } from "./threads.ts";

export interface RunState {
  /** The thread's title; `null` before the first `run` event. */
  title: string | null;
  messages: Message[];
  /** The text so far of the AI message that is being streamed. */
  partial: { message_id: string; text: string } | null;
  wait: ModelWait | null;
  /** The unanswered approvals, oldest first. */
  approvals: Approval[];
  /** The `done` event; `null` while the run is in progress. */
  result: Extract<RunEvent, { type: "done" }> | null;
}

export const INITIAL_RUN_STATE: RunState = {
  title: null,
  messages: [],
  partial: null,
  wait: null,
  approvals: [],
  result: null,
};

export function applyRunEvent(state: RunState, event: RunEvent): RunState {
  const { messages, partial, approvals } = state;
  const omitApproval = (id: string) => approvals.filter(({ approval_id }) => approval_id !== id);
  switch (event.type) {
    case "run":
      return { ...state, title: event.title, result: null };
    case "delta": {
      const prefix = partial?.message_id === event.message_id ? partial.text : "";
      return { ...state, partial: { message_id: event.message_id, text: prefix + event.text }, wait: null };
    }
    case "message": {
      const index = messages.findLastIndex(({ id }) => id === event.message.id);
      const updated = index < 0 ? [...messages, event.message] : messages.with(index, event.message);
      return { ...state, messages: updated, partial: null, wait: null };
    }
    case "messages":
      // The stream repeats the partial text and the open approvals after this event.
      return { ...state, messages: event.messages, partial: null, wait: null, approvals: [], result: null };
    case "model_wait":
      return { ...state, wait: event.wait };
    case "approval":
      return { ...state, approvals: [...omitApproval(event.approval.approval_id), event.approval] };
    case "approval_answered":
      return { ...state, approvals: omitApproval(event.approval_id) };
    case "done":
      return { ...state, partial: null, wait: null, approvals: [], result: event };
  }
}
