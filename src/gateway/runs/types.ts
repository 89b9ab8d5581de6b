import type { Clock } from "../../lib/async/clock.ts";
import type { GatewayConfig, ModelConfig } from "../../protocol/deployment.ts";
import type { RunEndReason, RunStatus } from "../../protocol/http/threads.ts";
import type { StepUsage, ToolCall } from "../../sdk/types/messages.ts";
import type { ToolResult } from "../../sdk/types/middleware.ts";
import type { ModelHooks } from "../middleware/model_hooks.ts";
import type { ModelClient } from "../models/model_client.ts";
import type { RunUpdates } from "../../storage/threads/run_updates.ts";
import type { CallContext } from "../plugins/catalog.ts";
import type { ToolDefinition } from "../tools/tool_search.ts";
import type { ToolDispatcher, ToolServices } from "../tools/types.ts";
import type { Approvals } from "./approvals.ts";
import type { Journal } from "./journal.ts";
import type { Transcript } from "./transcript.ts";

export interface RunServices extends ToolServices {
  config: GatewayConfig;
  toolDispatcher: ToolDispatcher;
  hooks: ModelHooks;
  getModelClient(model: ModelConfig): ModelClient;
  runUpdates: RunUpdates;
  clock: Clock;
}

/** A run's parameters and progress. Stored as JSON in a pause, so its keys must not change. */
export interface Task {
  agent: string;
  /** The key of the model that the request chose. If absent, the agent's model is used. */
  model?: string;
  /** The tool picker's call, which replaces the model's reply. */
  picked?: ToolCall;
  /** The fixed decision for every approval. If absent, the user is asked. */
  approve?: boolean;
  /** The API token that started the run, which ends when the token does. Absent for a login or the terminal. */
  tokenId?: string;
  /** The number of model steps so far. */
  steps: number;
}

export interface RunContext extends RunServices {
  task: Task;
  /** For the model and tools. Its signal aborts as soon as the run is interrupted, with a `RunEndError`. */
  callContext: CallContext & { signal: AbortSignal };
  /** For state hooks. Its signal aborts after a grace period, in which they can still process the run's messages. */
  hookContext: CallContext;
  transcript: Transcript;
  /** The results of the current tool round so far, by call ID. */
  toolResults: Map<string, ToolResult>;
  journal: Journal;
  approvals: Approvals;
  /** The size in bytes of the largest request. It only decreases: to the model's limit, and after each overflow. */
  capacity: number;
  /** All the tools of the last request, if the model got the search tool instead of their definitions. */
  searchableTools?: readonly ToolDefinition[];
  takeStepUsage(): { usage?: StepUsage };
}

/** Thrown to end a run early. The message is safe to show. */
export class RunEndError extends Error {
  constructor(
    readonly status: Exclude<RunStatus, "completed">,
    detail?: string,
    readonly reason?: RunEndReason,
  ) {
    super(detail);
  }
}

export const TOKEN_REVOKED_MESSAGE = "The API token that started this run was revoked or has expired.";

export const NO_MODEL_MESSAGE =
  "No model is configured. Add a `model:` section with provider, name, base_url and api_key " +
  "to config.yaml, then restart Bulkhead. Until then, /tool calls any tool directly.";
