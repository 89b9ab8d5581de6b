/** What `/api/tools` and `/mcp` share: both call the default agent's tools without a thread. */
import { MAX_INPUT_BYTES } from "../../protocol/limits.ts";
import type { ToolCallContext } from "../tools/types.ts";
import type { ApiEnv } from "./env.ts";

export const DEFAULT_AGENT = "default";
/** `MAX_INPUT_BYTES` applies to compact JSON, and a body may be longer through escapes and indentation. */
export const MAX_TOOL_BODY_BYTES = 4 * MAX_INPUT_BYTES;

export function createDirectCallContext(
  env: ApiEnv["Bindings"],
  via: "http" | "mcp",
  signal?: AbortSignal,
): ToolCallContext {
  const { caller: { principal, preApproved, tokenId }, requestId } = env;
  return { principal, requestId, signal, agent: DEFAULT_AGENT, via, approve: preApproved, tokenId };
}
