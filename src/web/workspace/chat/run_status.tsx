import { RotateCcw } from "lucide-preact";
import type { RunResult } from "../../../protocol/http/threads.ts";
import { useApp, useText } from "../state/app.ts";
import { Button } from "../ui/button.tsx";
import { Busy, ErrorNotice, Notice, ServerDetail } from "../ui/feedback.tsx";
import { useConversationAction } from "./actions.ts";
import type { Conversation } from "./conversation.ts";
import { focusComposer } from "./keyboard.ts";
import { ApprovalPrompt } from "./tool_call.tsx";
import { isAnswered } from "./transcript.ts";

/** Answers the user's last message again. Without `hasText` it shows only its icon. */
export function RetryButton({ conversation, hasText }: { conversation: Conversation; hasText?: boolean }) {
  const t = useText();
  const retrying = useConversationAction(conversation, () => conversation.retry().then(focusComposer));
  return (
    <Button
      kind={hasText ? "plain" : "quiet"}
      class="small"
      icon={RotateCcw}
      label={hasText ? undefined : t.retryAnswer}
      aria-disabled={retrying.isBlocked}
      onClick={() => retrying.run()}
    >
      {hasText && t.retryAnswer}
    </Button>
  );
}

function OutcomeNotice({ result, conversation }: { result: RunResult | null; conversation: Conversation }) {
  const t = useText();
  if (!result) return null;
  const { status, reason, detail } = result;
  const heading = reason && t.runEndReasons[reason] || status !== "completed" && t.outcomes[status];
  // If the last message has its answer, the run's own message was never stored, and so cannot be retried.
  const canRetry = !isAnswered(conversation.messages.value);
  return heading
    ? (
      <Notice
        tone={status === "failed" ? "danger" : "info"}
        action={canRetry && <RetryButton conversation={conversation} hasText />}
      >
        <strong>{heading}</strong>{" "}
        <ServerDetail detail={detail} translation={reason && t.runEndDetails[reason]} />
      </Notice>
    )
    : null;
}

export function RunStatus({ conversation }: { conversation: Conversation }) {
  const t = useText();
  const { locale } = useApp().preferences.appearance.value;
  const phase = conversation.phase.value;
  const approvals = conversation.approvals.value;
  const wait = conversation.wait.value;
  return (
    <div class="run-state stack" aria-live="polite">
      {approvals.map(({ approval_id: id, call }) => (
        <ApprovalPrompt
          key={id}
          call={call}
          onAnswer={(approved) => conversation.answerApproval(id, approved)}
        />
      ))}
      {phase === "reconnecting" && <Busy>{t.reconnecting}</Busy>}
      {phase === "running" && approvals.length === 0 && (
        <Busy>
          {wait ? t.modelWaits[wait.reason](new Date(wait.retry_at).toLocaleTimeString(locale)) : t.working}
        </Busy>
      )}
      {phase === "idle" && <OutcomeNotice result={conversation.result.value} conversation={conversation} />}
      <ErrorNotice error={conversation.actionError.value} />
    </div>
  );
}
