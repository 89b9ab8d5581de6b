/** The one place where a failure becomes an HTTP status or a tool's error. */
import type { CallFailure } from "./call.ts";
import { TOO_DEEP_MESSAGE } from "../lib/json/parse.ts";
import { truncateCodePoints } from "../lib/text/length.ts";

export const INVALID_TOOL_INPUT = "Invalid plugin tool input.";
const TOOL_FAILED = "Plugin tool unavailable or input rejected.";
/** In code points, of the detail that follows a fixed message. */
const MAX_DETAIL_LENGTH = 1000;

export const STORAGE_UNAVAILABLE = "The database is unavailable. Try again shortly.";

/** The status and `detail` that an action's caller gets. */
export function toActionError(failure: CallFailure): [status: number, detail: string] {
  switch (failure.kind) {
    case "disabled":
      return [403, "Plugin disabled by administrator."];
    case "input_too_large":
      return [413, "Plugin action input exceeds 256 KiB."];
    case "not_object":
      return [422, "Plugin action requires a JSON object."];
    case "too_deep":
      return [422, TOO_DEEP_MESSAGE];
    case "schema":
    case "invalid_input":
      return [422, "Invalid plugin action input."];
    case "public":
      return [422, failure.message];
    case "result_too_large":
      return [502, `Plugin result exceeds ${failure.limitKib} KiB.`];
    case "connection_required":
      return [428, failure.message];
    case "connection_unavailable":
      return [503, failure.message];
    case "busy":
      return [503, "Plugin is busy."];
    case "storage_unavailable":
      return [503, STORAGE_UNAVAILABLE];
    case "timeout":
      return [504, "Plugin action timed out."];
    case "not_json":
      return [502, `Plugin action failed. ${truncateCodePoints(failure.message, MAX_DETAIL_LENGTH)}`];
    case "cancelled":
    case "failed":
      return [502, "Plugin action failed."];
  }
}

/** The error text that a tool's caller gets. */
export function toToolErrorText(failure: CallFailure): string {
  switch (failure.kind) {
    case "input_too_large":
      return `${INVALID_TOOL_INPUT} The arguments exceed 256 KiB.`;
    case "not_object":
      return `${INVALID_TOOL_INPUT} The arguments must be a JSON object.`;
    case "too_deep":
      return `${INVALID_TOOL_INPUT} ${TOO_DEEP_MESSAGE}`;
    case "schema":
      return `${INVALID_TOOL_INPUT} ${truncateCodePoints(failure.message, MAX_DETAIL_LENGTH)}`;
    case "not_json":
      return `${TOOL_FAILED} ${truncateCodePoints(failure.message, MAX_DETAIL_LENGTH)}`;
    case "connection_required":
    case "connection_unavailable":
    case "disabled":
    case "public":
    case "result_too_large":
      return toActionError(failure)[1];
    default:
      return TOOL_FAILED;
  }
}
