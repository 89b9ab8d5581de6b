import { Ban, Check, CircleAlert, CircleQuestionMark, Clock, LoaderCircle } from "lucide-preact";
import type { Approval } from "../../../protocol/http/threads.ts";
import type { ToolCall, ToolMessage } from "../../../sdk/types/messages.ts";
import { useText } from "../state/app.ts";

/** By the key of its text. */
const STATUS_ICONS = {
  toolPending: LoaderCircle,
  waiting: Clock,
  toolDone: Check,
  toolFailed: CircleAlert,
  toolDenied: Ban,
  toolCancelled: Ban,
  toolInterrupted: CircleQuestionMark,
};

export type CallStatus = keyof typeof STATUS_ICONS;

const STATUS_BY_OUTCOME = {
  denied: "toolDenied",
  cancelled: "toolCancelled",
  interrupted: "toolInterrupted",
} as const;

/** `approvals` are the open ones, and `undefined` unless the call belongs to the current run. */
export function getCallStatus(
  call: ToolCall,
  result?: ToolMessage,
  approvals?: Approval[],
): CallStatus | undefined {
  if (result?.outcome) return STATUS_BY_OUTCOME[result.outcome];
  if (result) return result.is_error ? "toolFailed" : "toolDone";
  return approvals &&
    (approvals.some((approval) => approval.call.id === call.id) ? "waiting" : "toolPending");
}

export function ToolStatus({ status }: { status: CallStatus }) {
  const Icon = STATUS_ICONS[status];
  return (
    <span class={status === "toolFailed" ? "tool-status failed" : "tool-status"}>
      <Icon class={status === "toolPending" ? "spin" : undefined} />
      {useText()[status]}
    </span>
  );
}
