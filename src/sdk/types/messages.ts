import type { JsonObject } from "../../lib/json/parse.ts";

/**
 * ```ts
 * const call: ToolCall = { id: "call_1", name: "read_file", args: { file_path: "/a.md" } };
 * ```
 */
export interface ToolCall {
  id: string;
  name: string;
  args: JsonObject;
}

/**
 * A file of a conversation. `size` is in bytes.
 *
 * ```ts
 * const file: ThreadFile = { path: "/uploads/sales.csv", size: 2048, media_type: "text/csv" };
 * ```
 */
export interface ThreadFile {
  path: string;
  size: number;
  media_type: string;
}

interface MessageBase {
  id: string;
  content: string;
  /** Sent to the model, but left out of what people see and export. */
  hidden?: boolean;
  /** Set by the host if the model gets only this many bytes of the text, and a reference to a file with all of it. */
  excerpt_bytes?: number;
}

/**
 * ```ts
 * const reminder: HumanMessage = { type: "human", id: "1", content: "Be brief.", hidden: true };
 * ```
 */
export interface HumanMessage extends MessageBase {
  type: "human";
  /** Set by the host on a hidden message that replaces all earlier messages in requests to the model. */
  summary?: { loaded_tools: string[] };
  /** The model gets the paths of these files, and the images among them. */
  attachments?: ThreadFile[];
  /** Set by the host if the message stands for a call that the user made with the tool picker. */
  direct_call?: true;
}

/**
 * ```ts
 * const answer: AiMessage = { type: "ai", id: "2", content: "Hello.", tool_calls: [] };
 * ```
 */
export interface AiMessage extends MessageBase {
  type: "ai";
  tool_calls?: ToolCall[];
  /** Set by the host if the provider reported it. A hook cannot change it. */
  usage?: StepUsage;
  /** Set by the host if the answer was interrupted or truncated. */
  incomplete?: true;
}

/**
 * The tokens of all model requests of one step.
 *
 * ```ts
 * const countUncachedTokens = (usage: StepUsage) => usage.input_tokens - usage.cached_tokens;
 * ```
 */
export interface StepUsage {
  /** The model's key under `models` in the config. */
  model: string;
  /** Includes `cached_tokens`. */
  input_tokens: number;
  cached_tokens: number;
  /** Includes reasoning. */
  output_tokens: number;
  /** In the currency of the model's `price`. Absent without one. */
  cost?: number;
}

/**
 * ```ts
 * const isFailedRead = ({ name, is_error }: ToolMessage) => name === "read_file" && is_error;
 * ```
 */
export interface ToolMessage extends MessageBase {
  type: "tool";
  tool_call_id: string;
  name: string;
  is_error: boolean;
  /**
   * Set by the host, whatever `content` says. The tool did not run if the call was `denied` approval or `cancelled`.
   * If it was `interrupted`, the tool may have finished.
   */
  outcome?: "denied" | "cancelled" | "interrupted";
  /** Set by the host to the files that the call stored under `/artifacts/`. */
  files?: ThreadFile[];
  /** The connection that the user must connect before the tool can run. */
  connection?: string;
}

/**
 * ```ts
 * const isAnswer = (message: Message) => message.type === "ai" && !message.tool_calls?.length;
 * ```
 */
export type Message = HumanMessage | AiMessage | ToolMessage;

/** A row of `GET /api/threads`. Times are ISO 8601. */
export interface ThreadSummary {
  thread_id: string;
  created_at: string;
  updated_at: string;
  values: { title: string };
}
