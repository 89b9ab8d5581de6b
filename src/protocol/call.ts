/** A call into a plugin, and the closed set of ways in which it fails. */
import { isWithinByteLimit } from "../lib/text/length.ts";
import { KIB } from "../lib/units.ts";
import type { FileOperation } from "../sdk/types/backend.ts";
import type { Hook } from "../sdk/types/middleware.ts";
import { type Limits, MAX_FRAME_BYTES, MAX_INPUT_BYTES, MAX_TOOL_RESULT_BYTES } from "./limits.ts";
import type { Registration } from "./registration/types.ts";
import type { JsonObject } from "../lib/json/parse.ts";

/** The requests other than tool calls that an MCP server can be sent. */
export type McpMethod =
  | "resources/list"
  | "resources/templates/list"
  | "resources/read"
  | "prompts/list"
  | "prompts/get"
  | "completion/complete";

/**
 * The function that a call runs. Its input is JSON: an action's payload, a tool's arguments, a hook's first
 * argument, the array of a file operation's arguments, or a `WebhookRequest`. `owner` is a namespace (empty for
 * `registerTool` and triggers), a middleware's name or a route's prefix.
 */
export type CallTarget =
  | { kind: "action" | "tool"; owner: string; name: string }
  | { kind: "schedule" | "webhook"; owner: ""; name: string }
  /** A request to an MCP server, whose input is the parameters. */
  | { kind: "mcp"; owner: ""; name: McpMethod }
  | { kind: "hook"; owner: string; name: Hook }
  | { kind: "file"; owner: string; name: FileOperation };

export type CallFailure =
  | { kind: "disabled" }
  | { kind: "input_too_large" }
  | { kind: "not_object" }
  | { kind: "too_deep" }
  /** Arguments that the tool's schema refuses. `message` has each argument's path and the rule. */
  | { kind: "schema"; message: string }
  /** A result that JSON would corrupt. `message` has the value's path and type. */
  | { kind: "not_json"; message: string }
  | { kind: "invalid_input" }
  /** `code` is that of an MCP server's JSON-RPC error. */
  | { kind: "public"; message: string; code?: number }
  | { kind: "result_too_large"; limitKib: number }
  /** The user must connect, reconnect or agree to new origins. `message` has the URL where they can. */
  | { kind: "connection_required"; connection: string; message: string }
  /** The credential cannot be used for a reason that its user cannot fix, such as a provider's outage. */
  | { kind: "connection_unavailable"; message: string }
  | { kind: "busy" }
  | { kind: "timeout" }
  | { kind: "cancelled" }
  /** The handler failed because the database could not be reached. */
  | { kind: "storage_unavailable" }
  /** The handler threw, or its process ended. */
  | { kind: "failed" };

/** `json` is text that the plugin chose: parse it before relying on it. An MCP server, or a `ContentResult`, gives an unchecked `mcpResult` instead. */
export type CallOutcome = { ok: true; json: string; mcpResult?: JsonObject } | {
  ok: false;
  failure: CallFailure;
};

/** Whether `target` is an action or a tool of a contribution with `enabled: false`. */
export function isTargetDisabled({ contributions }: Registration, { kind, owner }: CallTarget): boolean {
  if (kind !== "action" && kind !== "tool") return false;
  for (const { namespace, enabled } of contributions) if (!enabled && namespace === owner) return true;
  return false;
}

/** Returns why a call is not admitted, whatever the plugin's load: its target is disabled, or `input` is too large. */
export function checkAdmission(
  registration: Registration,
  target: CallTarget,
  input: Uint8Array | string,
): CallFailure | undefined {
  if (isTargetDisabled(registration, target)) return { kind: "disabled" };
  const limit = target.kind === "action" || target.kind === "tool" || target.kind === "mcp"
    ? MAX_INPUT_BYTES
    : MAX_FRAME_BYTES;
  if (!isWithinByteLimit(input, limit)) return { kind: "input_too_large" };
}

/** The most bytes that a call's result may have. */
export function getResultLimit({ kind }: CallTarget, limits: Limits): number {
  if (kind === "action" || kind === "schedule" || kind === "webhook") {
    return Math.min(limits.actionResultKib * KIB, MAX_FRAME_BYTES);
  }
  return kind === "tool" ? MAX_TOOL_RESULT_BYTES : MAX_FRAME_BYTES;
}
