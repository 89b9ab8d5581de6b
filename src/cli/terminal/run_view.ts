/** Renders a run's state incrementally, and prompts for its approvals one at a time. */
import { getErrorMessage } from "../../lib/errors.ts";
import { truncateCodePoints } from "../../lib/text/length.ts";
import type { RunState } from "../../protocol/http/run_state.ts";
import type { Approval } from "../../protocol/http/threads.ts";
import type { Message } from "../../sdk/types/messages.ts";
import type { Conversation } from "./conversation.ts";
import type { Keyboard } from "./keyboard.ts";
import type { Screen } from "./screen.ts";

export interface Terminal {
  screen: Screen;
  keyboard: Keyboard;
  conversation: Conversation;
}

const PREVIEW_LENGTH = 160;

/** Truncates `text` to `PREVIEW_LENGTH` code points on one line. */
export function formatPreview(text: string): string {
  const start = truncateCodePoints(text, PREVIEW_LENGTH);
  return start.replace(/\s+/g, " ") + (start === text ? "" : "…");
}

/** Sends a line, and resolves when its run has ended. */
export async function showRun({ screen, keyboard, conversation }: Terminal, line: string): Promise<void> {
  /** By message ID, the length of the text that has been printed. */
  const printedLengths = new Map<string, number>();
  const printedMessageIds = new Set<string>();
  /** By approval ID, the controller that cancels its prompt. */
  const prompts = new Map<string, AbortController>();
  // Rendering is queued behind an open prompt, so that nothing is printed over it.
  let renderQueue = Promise.resolve();

  function enqueueRender(render: () => void | Promise<void>): void {
    renderQueue = renderQueue.then(render).catch((error) => screen.writeLine(getErrorMessage(error), "red"));
  }

  function showText(id: string, text: string): void {
    const printedLength = printedLengths.get(id) ?? 0;
    screen.writeChunk(text.slice(printedLength));
    printedLengths.set(id, Math.max(printedLength, text.length));
  }

  function showMessage(message: Message): void {
    if (message.hidden || printedMessageIds.has(message.id)) return;
    printedMessageIds.add(message.id);
    if (message.type === "tool") {
      screen.writeLine(
        `  ${message.is_error ? "✗" : "←"} ${formatPreview(message.content)}`,
        message.is_error ? "red" : "dim",
      );
    } else if (message.type === "ai") {
      showText(message.id, message.content);
      screen.endLine();
      for (const { name, args } of message.tool_calls ?? []) {
        screen.writeLine(`→ ${formatPreview(`${name} ${JSON.stringify(args)}`)}`, "dim");
      }
    }
  }

  async function promptForApproval({ approval_id, call }: Approval, signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    // The arguments are not truncated, because the user approves all of them.
    screen.writeLine(
      `${call.name} needs your approval to run with ${JSON.stringify(call.args, null, 2)}`,
      "yellow",
    );
    const reply = await keyboard.readAnswer("Approve? [y/N] ", signal);
    if (!signal.aborted) {
      await conversation.answerApproval(approval_id, /^y(es)?$/i.test(reply?.trim() ?? ""));
    }
  }

  function reportSummary(messages: Message[]): void {
    const index = messages.findLastIndex((message) => "summary" in message);
    if (index < 0 || conversation.reportedSummaryIds.has(messages[index]!.id)) return;
    conversation.reportedSummaryIds.add(messages[index]!.id);
    const messageCount = messages.slice(0, index).filter(({ hidden }) => !hidden).length;
    screen.writeLine(`Summarized up to message ${messageCount} to fit the model's context.`, "dim");
  }

  function showTranscript({ messages, partial }: RunState): void {
    const promptIndex = messages.findLastIndex(({ type, hidden }) => type === "human" && !hidden);
    messages.slice(promptIndex + 1).forEach(showMessage);
    if (partial) showText(partial.message_id, partial.text);
    reportSummary(messages);
  }

  function updatePrompts(approvals: Approval[]): void {
    for (const [id, controller] of prompts) {
      if (approvals.some(({ approval_id }) => approval_id === id)) continue;
      controller.abort();
      prompts.delete(id);
    }
    for (const approval of approvals.filter(({ approval_id }) => !prompts.has(approval_id))) {
      const controller = new AbortController();
      prompts.set(approval.approval_id, controller);
      enqueueRender(() => promptForApproval(approval, controller.signal));
    }
  }

  const { result: { status, detail } } = await conversation.runLine(line, (state) => {
    enqueueRender(() => showTranscript(state));
    updatePrompts(state.approvals);
  }).finally(() => {
    updatePrompts([]);
    return renderQueue;
  });
  if (status === "cancelled") screen.writeLine("Cancelled.", "dim");
  else if (status !== "completed") {
    screen.writeLine(detail ?? "Stopped.", status === "failed" ? "red" : "yellow");
  }
}
