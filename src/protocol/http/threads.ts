/** Threads, messages and run events, as the HTTP API and middleware see them. */
import type { JsonObject } from "../../lib/json/parse.ts";
import type { Message, ThreadSummary, ToolCall } from "../../sdk/types/messages.ts";

/** A tool call that waits for the user's approval. `call` is what will run, after middleware. */
export interface Approval {
  approval_id: string;
  call: ToolCall;
}

/** `waiting`: for the answers to approvals. */
export type ThreadStatus = "idle" | "running" | "waiting";

/** A row of `GET /api/threads`. */
export interface ThreadListItem extends ThreadSummary {
  status: ThreadStatus;
  /** In a search, the first message that contains the first word of `q`. */
  match?: { message_id: string; snippet: string };
}

/** A user's message and everything after it, which an edit or a retry has replaced. */
export interface ThreadVersion {
  version_id: string;
  /** The last user's or AI message with text before it; `null` for the first turn. */
  parent_message_id: string | null;
  /** From 1, among the versions with this parent. The turn that is in the thread has the lowest unused number. */
  number: number;
  replaced_at: string;
}

export interface Thread extends ThreadSummary {
  values: { title: string; messages: Message[] };
  status: ThreadStatus;
  approvals: Approval[];
  /** The agent and the model that answer unless a request names others. */
  agent: string;
  model: string | null;
  /** `null` during a run, before the first one, and after a version was restored. */
  last_run: RunResult | null;
  versions: ThreadVersion[];
  /** The number of messages before those in `values`, if any. Pass it as `?before=` to read the previous page. */
  earlier_messages?: number;
}

/** An absent field keeps the thread's value. `model: null` is the agent's own. */
export interface AgentSelection {
  agent?: string;
  model?: string | null;
}

/** The body of `POST /api/threads/{id}/runs`: a message for the model, the last one again, or one tool to call. */
export type RunRequest =
  & (
    | AgentSelection & { message: string; attachments?: string[]; from_message_id?: string }
    | AgentSelection & { retry: true }
    | { tool: { name: string; args: JsonObject } }
  )
  & {
    /** A repeated request with the same key joins the first one's run. */
    idempotency_key?: string;
    /** The last message that the client has, or `null`. Unless it is the thread's last, the transcript is sent. */
    last_message_id?: string | null;
  };

/** The response of `GET /api/agent`. */
export interface AgentListing {
  /** The provider's name for the default agent's model. */
  model: string | null;
  agents: string[];
  /** The values that a run accepts as `model`, in the order of the config. */
  models: string[];
  /** The entry of `models` that each agent uses if a run names none. */
  agent_models: Record<string, string | null>;
}

export type RunStatus = "completed" | "cancelled" | "stopped" | "max_steps" | "failed";

export type ModelFailureKind =
  | "authentication"
  /** HTTP 403 for a reason other than the key, such as the caller's region or moderation. */
  | "forbidden"
  | "no_credit"
  | "rate_limited"
  /** The request exceeds the model's context window, or the provider's limit on a request's size. */
  | "context_overflow"
  | "unknown_model"
  | "tool_rejected"
  /** Any other 4xx response. */
  | "request_refused"
  /** The SDK refused the model's `options`, and sent nothing. */
  | "invalid_options"
  | "server_error"
  | "unreachable"
  | "untrusted_certificate"
  | "invalid_stream"
  | "timeout"
  | "reply_too_large";

/** Why a run has no complete answer. Absent if its user cancelled it or a hook stopped it. */
export type RunEndReason =
  | "output_limit"
  | "content_filter"
  | "empty_answer"
  | "size_limit"
  | "budget_exceeded"
  | "max_steps"
  /** The agent or the model is missing, or the user may not use it. */
  | "not_configured"
  | "access_revoked"
  | "server_stopped"
  /** The thread was deleted, or another run has its lease. */
  | "lease_lost"
  | "middleware"
  | "storage"
  | "internal"
  | `model_${ModelFailureKind}`;

/** `detail` is set for every status except `completed` and `cancelled`, and with every `reason`. */
export interface RunResult {
  status: RunStatus;
  detail?: string;
  reason?: RunEndReason;
}

/** The model's provider failed or is limiting requests. The request is repeated at `retry_at`, in ISO 8601. */
export interface ModelWait {
  reason: "rate_limited" | "unavailable";
  retry_at: string;
}

/** The content of a tool's result if the user denied the call. */
export const DENIED_MESSAGE = "The user denied this tool call.";

/** One server-sent event of a run. The event's name is its `type`, and its data is the whole object. */
export type RunEvent =
  | { type: "run"; run_id: string; title: string }
  /** More text of the AI message that is being written. */
  | { type: "delta"; message_id: string; text: string }
  /** A stored message. It replaces any earlier message or deltas with its id. */
  | { type: "message"; message: Message }
  /** The last page of the transcript, which replaces the client's. */
  | { type: "messages"; messages: Message[]; earlier_messages?: number }
  /** Applies until the next `delta`, `message`, `messages` or `done`. */
  | { type: "model_wait"; wait: ModelWait }
  | { type: "approval"; approval: Approval }
  | { type: "approval_answered"; approval_id: string; approved: boolean }
  /** Always last. */
  | { type: "done" } & RunResult;
