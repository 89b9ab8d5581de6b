import { ArrowUp, Square, Wrench } from "lucide-preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { AgentListing } from "../../../protocol/http/threads.ts";
import { useText } from "../state/app.ts";
import { hasStatus } from "../state/gateway.ts";
import { useUser } from "../state/user.ts";
import { Button } from "../ui/button.tsx";
import { ErrorNotice } from "../ui/feedback.tsx";
import { type Loaded, useTask } from "../ui/tasks.ts";
import { AgentPicker } from "./agent_picker.tsx";
import type { Conversation } from "./conversation.ts";
import {
  AttachButton,
  AttachmentList,
  attachPastedFiles,
  DropOverlay,
  useAttachments,
} from "./files/attachments.tsx";
import { isSubmitKey, isTouchScreen } from "./keyboard.ts";
import type { ToolCommand } from "./tool_picker.tsx";

export function Composer(
  { conversation, agent: { value: agent, fetchAgain }, onPickTool }: {
    conversation: Conversation;
    agent: Loaded<AgentListing>;
    onPickTool(command: ToolCommand): void;
  },
) {
  const t = useText();
  const { drafts } = useUser();
  const input = useRef<HTMLTextAreaElement>(null);
  const attachments = useAttachments(conversation);
  const readDraft = () => drafts.get(conversation.threadId.value);
  const writeDraft = (text: string) => drafts.set(conversation.threadId.value, text);
  const draft = readDraft();
  const isIdle = conversation.phase.value === "idle";
  const hasContent = draft.trim() !== "" || attachments.stored.length > 0;
  const canSend = isIdle && hasContent && attachments.uploads.length === 0;
  const lacksModel = agent?.models.length === 0;

  const stopping = useTask(conversation.cancelRun);
  const sending = useTask(async () => {
    const command = draft.trim().match(/^\/tool(?:\s+([^{]*)(\{.*)?)?$/s);
    if (command) return onPickTool({ query: command[1]?.trim(), args: command[2], draft });
    // The server may have been given a model since this page asked.
    if (lacksModel && (await fetchAgain()).models.length === 0) throw new Error(t.cannotSend);
    await conversation.sendMessage(draft.trim(), attachments.stored);
    attachments.detachFiles(attachments.stored);
    // The text stays until the gateway has it, so no failure loses it. What was typed since then stays too.
    if (readDraft().startsWith(draft)) writeDraft(readDraft().slice(draft.length));
  });

  useLayoutEffect(() => {
    // On a touch screen the keyboard would cover the conversation.
    if (!isTouchScreen()) input.current!.focus();
  }, []);

  useLayoutEffect(() => {
    // These errors are about a run that has now ended.
    if (!isIdle) return;
    stopping.clearError();
    if (hasStatus(sending.error, 409)) sending.clearError();
  }, [isIdle]);
  useLayoutEffect(() => void (hasContent || sending.clearError()), [hasContent]);

  function submitMessage(event: Event) {
    event.preventDefault();
    input.current!.focus();
    if (canSend) sending.run();
  }

  function onKeyDown(event: KeyboardEvent) {
    if (isSubmitKey(event)) submitMessage(event);
  }

  function stopRun() {
    input.current!.focus();
    stopping.run();
  }

  return (
    <div class="composer-area">
      <ErrorNotice
        error={conversation.isRunning.value && stopping.error || attachments.error ||
          hasContent && sending.error}
      />
      <DropOverlay attachments={attachments} />
      <form class="composer" onSubmit={submitMessage}>
        <AttachmentList conversation={conversation} attachments={attachments} />
        <textarea
          ref={input}
          id="composer"
          rows={1}
          aria-label={t.message}
          placeholder={lacksModel ? t.toolPlaceholder : t.messagePlaceholder}
          value={draft}
          onInput={(event) => writeDraft(event.currentTarget.value)}
          onKeyDown={onKeyDown}
          onPaste={(event) => attachPastedFiles(event, attachments)}
        />
        <div class="row">
          <Button
            kind="quiet"
            class="small tools"
            label={t.tools}
            icon={Wrench}
            disabled={!isIdle}
            onClick={() => onPickTool({})}
          >
            {t.tools}
          </Button>
          <AttachButton attachments={attachments} />
          {agent ? <AgentPicker conversation={conversation} listing={agent} /> : <span class="model-name" />}
          {conversation.isRunning.value
            ? <Button key="stop" kind="primary" class="stop" icon={Square} label={t.stop} onClick={stopRun} />
            : (
              <Button
                key="send"
                type="submit"
                kind="primary"
                icon={ArrowUp}
                label={t.send}
                disabled={!canSend}
              />
            )}
        </div>
      </form>
    </div>
  );
}
