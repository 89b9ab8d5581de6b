/** Opens the tool picker, and keeps it open for as long as the arguments of its call need correcting. */
import { effect } from "@preact/signals";
import { useRef, useState } from "preact/hooks";
import { SYSTEM_CLOCK, waitForDelay } from "../../../lib/async/clock.ts";
import type { JsonObject } from "../../../lib/json/parse.ts";
import { INVALID_TOOL_INPUT } from "../../../protocol/failure_text.ts";
import { useUser } from "../state/user.ts";
import type { Conversation } from "./conversation.ts";
import type { ToolCommand } from "./tool_picker.tsx";

/** A slower call continues in the transcript, where it can be stopped. */
const MAX_RESULT_WAIT_MS = 2000;

async function waitUntil(condition: () => boolean): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<void>();
  await promise.finally(effect(() => void (condition() && resolve())));
}

/** Resolves at the end of the current run, to its tool's error if other arguments might avoid it. */
async function waitForToolError({ isRunning, messages }: Conversation): Promise<string | undefined> {
  const previousId = messages.peek().at(-1)?.id;
  await waitUntil(() => !isRunning.value);
  const newMessages = messages.peek().slice(messages.peek().findLastIndex(({ id }) => id === previousId) + 1);
  const result = newMessages.findLast((message) => message.type === "tool");
  return result?.is_error && !result.connection && !result.outcome ? result.content : undefined;
}

export function useToolPicker(conversation: Conversation) {
  const { drafts } = useUser();
  /** What opened the picker, while it is open. */
  const [command, setCommand] = useState<ToolCommand | null>(null);
  const typedArguments = useRef(new Map<string, string>()).current;

  async function runTool(tool: { name: string; args: JsonObject }, title: string) {
    await conversation.startRun({ tool }, title);
    const toolError = waitForToolError(conversation);
    const earlyError = await Promise.race([
      toolError,
      waitUntil(() => conversation.approvals.value.length > 0 || !conversation.isRunning.value)
        .then(() => conversation.isRunning.peek() ? undefined : toolError),
      waitForDelay(SYSTEM_CLOCK, MAX_RESULT_WAIT_MS),
    ]);
    if (earlyError) throw new Error(earlyError);

    const threadId = conversation.threadId.peek();
    if (drafts.get(threadId) === command?.draft) drafts.set(threadId, "");
    setCommand((current) => current === command ? null : current);
    // Arguments are validated after an approval, and after the plugin's process has started.
    toolError.then((error) => {
      if (!error?.startsWith(INVALID_TOOL_INPUT)) return;
      const args = JSON.stringify(tool.args, null, 2);
      setCommand((current) => current ?? { args, rejection: { toolName: tool.name, error } });
    });
  }

  return {
    openPicker: setCommand,
    pickerProps: command && { command, typedArguments, onRun: runTool, onClose: () => setCommand(null) },
  };
}
