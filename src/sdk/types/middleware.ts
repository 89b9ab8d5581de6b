import type { JsonObject } from "../../lib/json/parse.ts";
import type { AiMessage, Message, ToolCall } from "./messages.ts";
import type { Awaitable, ToolContext } from "./plugin_api.ts";
import type { ContentPart } from "./content.ts";

/**
 * ```ts
 * const getLastText = ({ messages }: AgentState) => messages.at(-1)?.content;
 * ```
 */
export interface AgentState {
  messages: Message[];
}

/**
 * Nothing to continue, `messages` to replace the transcript, or `stop` to end the run with that reason.
 * ```ts
 * const limitLength = ({ messages }: AgentState): StateUpdate =>
 *   messages.length > 50 ? { stop: "Too long." } : null;
 * ```
 */
export type StateUpdate = void | null | { messages: Message[] } | { stop: string };

/**
 * ```ts
 * const removeTools = (request: ModelRequest): ModelRequest => ({ ...request, tools: [] });
 * const middleware: Middleware = { name: "no-tools", transformRequest: removeTools };
 * ```
 */
export interface ModelRequest {
  instructions: string;
  messages: Message[];
  tools: { name: string; description: string; inputSchema: JsonObject }[];
}

/**
 * ```ts
 * const denial: ToolResult = { content: "Policy forbids this tool.", isError: true };
 * ```
 */
export interface ToolResult {
  content: string;
  isError: boolean;
  /** Set if the result is more than one text. `content` has its text, and a line for each binary part. */
  parts?: ContentPart[];
  structuredContent?: JsonObject;
  /** The connection that the user must connect before the tool can run. */
  connection?: string;
}

type StateHook = (state: AgentState, context: ToolContext) => Awaitable<StateUpdate>;

/**
 * Hooks around the agent. If one throws or crashes, the operation that it guards does not run.
 * ```ts
 * import assert from "node:assert/strict";
 * import { testPlugin } from "bulkhead/testing";
 * const policy: Middleware = {
 *   name: "policy",
 *   wrapToolCall: (call, next) => call.name === "delete" ? { content: "No.", isError: true } : next(call),
 * };
 * await using plugin = await testPlugin((host) => host.registerMiddleware(policy));
 * assert.deepEqual(plugin.registration.middleware, [{ name: "policy", hooks: ["wrapToolCall"] }]);
 * ```
 */
export interface Middleware {
  name: string;
  beforeAgent?: StateHook;
  beforeModel?: StateHook;
  afterModel?: StateHook;
  afterAgent?: StateHook;
  /** Changes the request of one model call, and leaves streaming on. An omitted key keeps its value. */
  transformRequest?(
    request: ModelRequest,
    context: ToolContext,
  ): Awaitable<void | null | Partial<ModelRequest>>;
  wrapModelCall?(
    request: ModelRequest,
    next: (request: ModelRequest) => Promise<AiMessage>,
    context: ToolContext,
  ): Awaitable<AiMessage | Pick<AiMessage, "content" | "tool_calls">>;
  wrapToolCall?(
    call: ToolCall,
    next: (call: ToolCall) => Promise<ToolResult>,
    context: ToolContext,
  ): Awaitable<ToolResult>;
}

/**
 * ```ts
 * const hook: typeof HOOKS[number] = "beforeModel";
 * ```
 */
export const HOOKS = [
  "beforeAgent",
  "beforeModel",
  "afterModel",
  "afterAgent",
  "transformRequest",
  "wrapModelCall",
  "wrapToolCall",
] as const;

/**
 * ```ts
 * const wrapHooks: Hook[] = ["wrapModelCall", "wrapToolCall"];
 * ```
 */
export type Hook = typeof HOOKS[number];
