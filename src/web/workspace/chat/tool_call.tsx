import { ChevronRight, ShieldQuestionMark } from "lucide-preact";
import { useId, useState } from "preact/hooks";
import { escapeControlCharacters } from "../../../lib/text/escape.ts";
import type { ToolCall, ToolMessage } from "../../../sdk/types/messages.ts";
import { useText } from "../state/app.ts";
import { Button } from "../ui/button.tsx";
import { CodeBlock } from "../ui/code_block.tsx";
import { ErrorNotice } from "../ui/feedback.tsx";
import { useTask } from "../ui/tasks.ts";
import { focusComposer } from "./keyboard.ts";
import { ToolName } from "./tool_name.tsx";
import { type CallStatus, ToolStatus } from "./tool_status.tsx";

/** Escapes bidirectional control characters, so that the displayed arguments match the real ones. */
const formatArguments = (call: ToolCall) => escapeControlCharacters(JSON.stringify(call.args, null, 2));

/** Indents compact JSON. Any other text, and JSON that parsing would alter, is shown as it is. */
function indentJson(content: string): string {
  try {
    const value = JSON.parse(content);
    return JSON.stringify(value) === content ? JSON.stringify(value, null, 2) : content;
  } catch {
    return content;
  }
}

export function ToolResult({ content }: { content: string }) {
  return <CodeBlock caption={useText().result} text={indentJson(content)} />;
}

export function ToolCallView(
  { call, result, status }: { call: ToolCall; result?: ToolMessage; status?: CallStatus },
) {
  const t = useText();
  const [isOpen, setOpen] = useState(false);
  return (
    <details class="tool-call" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary class="row">
        <ChevronRight class="chevron" />
        <ToolName name={call.name} />
        {status && <ToolStatus status={status} />}
      </summary>
      {isOpen && <CodeBlock caption={t.arguments} text={formatArguments(call)} />}
      {isOpen && result && <ToolResult content={result.content} />}
    </details>
  );
}

export function ApprovalPrompt({ call, onAnswer }: { call: ToolCall; onAnswer(approved: boolean): unknown }) {
  const t = useText();
  const id = useId();
  const answering = useTask(async (approved: boolean) => {
    await onAnswer(approved);
    // The button that has the focus is about to be removed, or already was.
    if (document.activeElement?.matches(".approval *, .scroll, [data-focus-fallback], body")) focusComposer();
  });
  return (
    <div class="approval card stack" role="group" aria-labelledby={id}>
      <h2 id={id} class="row">
        <ShieldQuestionMark />
        {t.approvalTitle}
      </h2>
      <ToolName name={call.name} />
      <CodeBlock caption={call.name} text={formatArguments(call)} />
      <ErrorNotice error={answering.error} />
      <div class="form-actions">
        <Button aria-disabled={answering.busy} onClick={() => answering.run(false)}>{t.deny}</Button>
        <Button kind="primary" aria-disabled={answering.busy} onClick={() => answering.run(true)}>
          {t.approve}
        </Button>
      </div>
    </div>
  );
}
