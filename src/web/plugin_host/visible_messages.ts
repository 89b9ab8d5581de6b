/** Reduces a conversation to what its user can read, before any plugin sees it. */
import { trimMarkdown } from "../../lib/text/trim_markdown.ts";
import type { ActionContext } from "../../sdk/types/browser_api.ts";
import type { Message } from "../../sdk/types/messages.ts";
import type { Thread } from "../../protocol/http/threads.ts";

export function createActionContext(thread: Thread): ActionContext {
  const visibleMessages = thread.values.messages.filter(({ type, content, hidden }) =>
    !hidden && type !== "tool" && (type === "ai" ? content.trim() : content) !== ""
  );
  const messages = visibleMessages.map((message, index): Message => {
    const { id, type, content } = message;
    if (type !== "ai") return { id, type: "human", content };
    // Text that comes with tool calls only announces them, so it is incomplete unless an answer follows.
    const isIncomplete = message.incomplete ||
      Boolean(message.tool_calls?.length) && visibleMessages[index + 1]?.type !== "ai";
    return { id, type, content: trimMarkdown(content), ...isIncomplete && { incomplete: true } };
  });
  // Field by field: the thread also has tool calls that wait for approval.
  const { thread_id, created_at, updated_at, values: { title } } = thread;
  return {
    thread: { thread_id, created_at, updated_at, values: { title, messages } },
    messages,
    isRunning: thread.status !== "idle",
  };
}
