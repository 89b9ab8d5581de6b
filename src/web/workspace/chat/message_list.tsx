import { Fragment } from "preact";
import { useMemo } from "preact/hooks";
import { trimMarkdown } from "../../../lib/text/trim_markdown.ts";
import type { AiMessage, ThreadFile, ToolCall, ToolMessage } from "../../../sdk/types/messages.ts";
import { ChatConnectionPrompt } from "../connections/chat_connection_prompt.tsx";
import { Markdown } from "../ui/markdown.tsx";
import { useText } from "../state/app.ts";
import { Button, CopyButton } from "../ui/button.tsx";
import { ErrorNotice } from "../ui/feedback.tsx";
import { useTask } from "../ui/tasks.ts";
import type { Conversation } from "./conversation.ts";
import { FileList } from "./files/file_list.tsx";
import { getMessageAnchor, useMessageAnchor } from "./message_anchor.ts";
import { RetryButton, RunStatus } from "./run_status.tsx";
import { Scroller } from "./scroller.tsx";
import { ToolCallView, ToolResult } from "./tool_call.tsx";
import { getCallStatus } from "./tool_status.tsx";
import { canBeParent, groupMessageRows, isAnswered, type Row } from "./transcript.ts";
import { EditableUserMessage, UserMessage } from "./user_message.tsx";
import { VersionSwitcher } from "./version_switcher.tsx";

const WRITING_TOOLS = ["write_file", "edit_file"];

interface RowProps {
  conversation: Conversation;
  row: Row;
  isLast: boolean;
}

export function MessageList({ conversation }: { conversation: Conversation }) {
  const messages = conversation.messages.value;
  const pending = conversation.pending.value;
  const hasEarlierPage = conversation.earlierCount.value > 0;
  const rows = useMemo(() => groupMessageRows(messages, hasEarlierPage), [messages, hasEarlierPage]);
  useMessageAnchor(conversation);
  return (
    <Scroller resetKey={conversation.startedRunCount.value}>
      {hasEarlierPage && <EarlierPageButton conversation={conversation} firstRow={rows[0]} />}
      <div role="log">
        {rows.map((row) => (
          <MessageRow
            key={row.message.id}
            conversation={conversation}
            row={row}
            isLast={row === rows.at(-1)}
          />
        ))}
      </div>
      {pending && (
        <UserMessage conversation={conversation} text={pending.text} attachments={pending.attachments} />
      )}
      {/* The versions of a turn whose replacement a hook rejected. */}
      {conversation.phase.value === "idle" && (
        <VersionSwitcher conversation={conversation} parentId={messages.findLast(canBeParent)?.id ?? null} />
      )}
      <StreamingMessage conversation={conversation} />
      <ChatConnectionPrompt conversation={conversation} />
      <RunStatus conversation={conversation} />
    </Scroller>
  );
}

function EarlierPageButton(
  { conversation, firstRow }: { conversation: Conversation; firstRow: Row | undefined },
) {
  const t = useText();
  const loading = useTask(async () => {
    await conversation.loadEarlier();
    // Keeps the user's position, and the focus, which the button loses at the first page.
    requestAnimationFrame(() => {
      const previousFirst = firstRow && document.getElementById(getMessageAnchor(firstRow.message.id));
      previousFirst?.closest<HTMLElement>(".scroll")?.focus();
      previousFirst?.scrollIntoView({ block: "center" });
    });
  });
  return (
    <div class="load-earlier stack">
      <ErrorNotice error={loading.error} />
      <Button class="small" aria-disabled={loading.busy} onClick={() => loading.run()}>
        {loading.busy ? t.loading : t.loadEarlier}
      </Button>
    </div>
  );
}

/** Renders again only when its own message or results change, so a long thread costs nothing to extend. */
function MessageRow(props: RowProps) {
  const { row, isLast } = props;
  return useMemo(() => <MessageView {...props} />, [row.message, row.results.at(-1), row.parentId, isLast]);
}

function MessageView(props: RowProps) {
  const t = useText();
  const { conversation, row: { message, parentId } } = props;
  if (message.type === "ai") return <Answer {...props} message={message} />;
  return message.summary
    ? <p id={getMessageAnchor(message.id)} class="summary-marker" role="note">{t.summarized}</p>
    : <EditableUserMessage conversation={conversation} message={message} parentId={parentId} />;
}

/** The artifacts that a call stored, or the thread file that it wrote. */
function getCallFiles(
  conversation: Conversation,
  call: ToolCall,
  result?: ToolMessage,
): ThreadFile[] | undefined {
  if (!WRITING_TOOLS.includes(call.name) || result?.is_error !== false) return result?.files;
  return conversation.files.value?.filter(({ path }) =>
    [path, path.slice(1)].includes(call.args.file_path as string)
  );
}

function Answer(
  { conversation, row: { results, isResult }, isLast, message }: RowProps & { message: AiMessage },
) {
  const t = useText();
  const answer = isResult ? "" : trimMarkdown(message.content);
  const calls = message.tool_calls ?? [];
  const isLive = isLast && conversation.isRunning.value;
  const canCopy = answer !== "" && calls.length === 0;
  // Otherwise the notice of the run's outcome has the button.
  const canRetry = isLast && !isLive && (isAnswered([message]) || !conversation.hasOutcomeNotice.value);
  return (
    <article id={getMessageAnchor(message.id)} class="message ai" aria-label={t.assistant}>
      {isResult ? <ToolResult content={message.content} /> : answer && <Markdown text={answer} />}
      {calls.map((call) => {
        const result = results.find((result) => result.tool_call_id === call.id);
        const status = getCallStatus(call, result, isLive ? conversation.approvals.value : undefined);
        return (
          <Fragment key={call.id}>
            <ToolCallView call={call} result={result} status={status} />
            <FileList conversation={conversation} files={getCallFiles(conversation, call, result)} />
          </Fragment>
        );
      })}
      {(canCopy || canRetry || message.incomplete) && (
        <div class="message-actions row">
          {message.incomplete && <span class="badge warning">{t.incomplete}</span>}
          {canCopy && <CopyButton text={answer} label={t.copyAnswer} />}
          {canRetry && <RetryButton conversation={conversation} />}
        </div>
      )}
    </article>
  );
}

/**
 * The only component that renders for each animation frame of streamed text.
 * It is outside `role=log`, which screen readers announce.
 */
function StreamingMessage({ conversation }: { conversation: Conversation }) {
  const text = trimMarkdown(conversation.partialText.value ?? "");
  return text
    ? (
      <div class="message ai writing">
        <Markdown text={text} />
      </div>
    )
    : null;
}
