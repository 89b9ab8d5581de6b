import type { Log } from "../../lib/log/log.ts";
import type { ToolInfo } from "../../protocol/registration/types.ts";
import type { ToolCall, ToolMessage } from "../../sdk/types/messages.ts";
import type { ToolResult } from "../../sdk/types/middleware.ts";
import type { Principal } from "../../sdk/types/plugin_api.ts";
import type { Database } from "../../storage/database.ts";
import type { Authorize } from "../authorization/authorize.ts";
import type { Events } from "../events/types.ts";
import type { CallContext, CatalogSource } from "../plugins/catalog.ts";
import type { ToolDefinition } from "./tool_search.ts";

export interface ToolServices {
  db: Database;
  registry: CatalogSource;
  log: Log;
  events: Events;
  authorize: Authorize;
}

/** A tool as callers see it. `name` is the one that the model uses. */
export interface AvailableTool extends ToolInfo {
  /** The plugin's name; `null` for a built-in. */
  plugin: string | null;
}

export interface ToolCallContext extends CallContext {
  /** The agent whose `tool_groups` apply. */
  agent: string;
  via: "agent" | "http" | "mcp";
  /**
   * Requests approval for the call that middleware passed on. `true` is pre-approved; `false` has no user to ask.
   * When `signal` aborts, the request is withdrawn and the promise must settle.
   */
  approve: boolean | ((call: ToolCall, signal?: AbortSignal) => Promise<boolean>);
  /** The API token that authenticated the call. A pre-approval applies only while this token is valid. */
  tokenId?: string;
  /** The tools that the search tool finds. Without them, there is no search tool. */
  searchableTools?: readonly ToolDefinition[];
}

/** `outcome` comes from the dispatcher, and never from a tool or a hook. */
export type DispatchResult = ToolResult & Pick<ToolMessage, "outcome">;

/** The tools of each agent, wrapped in the `wrapToolCall` hooks. */
export interface ToolDispatcher {
  /** The agent's tools that `principal` may use. */
  listTools(agent: string, principal: Principal): readonly AvailableTool[];
  /**
   * Whether the agent has this tool for `principal`, or would have it if its plugin were not disabled. With
   * `requestId`, a denial is recorded.
   */
  hasTool(agent: string, name: string, principal: Principal, requestId?: string): boolean;
  /** The tool for which `hasTool` is true. */
  findTool(agent: string, name: string, principal: Principal): AvailableTool | undefined;
  /** Throws a `MiddlewareError` that names each guard that has not loaded. */
  assertGuardsLoaded(): void;
  /** Every failure, from an unknown name to a veto or a cancel, is a result with `isError`. Never rejects. */
  callTool(call: ToolCall, context: ToolCallContext): Promise<DispatchResult>;
}
