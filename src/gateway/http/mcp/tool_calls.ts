/** Runs `tools/call`, for the direct path and for the SDK. */
import type { CallToolRequestParams, CallToolResult } from "@modelcontextprotocol/server";
import type { ToolCallContext } from "../../tools/types.ts";
import { createDirectCallContext } from "../direct_tool_call.ts";
import type { Approver } from "./approvals.ts";
import { toCallToolResult } from "./tools.ts";
import type { Exchange, McpServices } from "./types.ts";

interface CallOptions extends Pick<ToolCallContext, "signal" | "onProgress"> {
  approver?: Approver;
}

export function callTool(
  { toolDispatcher }: McpServices,
  { env, agent }: Exchange,
  params: CallToolRequestParams,
  { signal, onProgress, approver }: CallOptions,
): Promise<CallToolResult> {
  const context = createDirectCallContext(env, "mcp", signal);
  context.agent = agent;
  context.approve ||= approver ?? false;
  context.onProgress = onProgress;
  const call = { id: env.requestId, name: params.name, args: params.arguments ?? {} };
  return toolDispatcher.callTool(call, context).then(toCallToolResult);
}
