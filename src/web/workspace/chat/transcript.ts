/** Selects and groups the messages that a conversation displays. */
import type { AiMessage, HumanMessage, Message, ToolMessage } from "../../../sdk/types/messages.ts";

export function findLastUserMessage(messages: Message[]): Message | undefined {
  return messages.findLast(({ type, hidden }) => type === "human" && !hidden);
}

/** Whether the user's last message, if there is one, has a complete answer. */
export function isAnswered(messages: Message[]): boolean {
  const last = messages.findLast(({ hidden }) => !hidden);
  return !last || last.type === "ai" && !last.incomplete && !last.tool_calls && last.content.trim() !== "";
}

/** Whether `message` can be the `parent_message_id` of a version. */
export const canBeParent = ({ type, hidden, content }: Message) =>
  !hidden && (type === "human" || type === "ai" && content !== "");

export interface Row {
  message: HumanMessage | AiMessage;
  /** The results of its tool calls. */
  results: ToolMessage[];
  /** It repeats the tool result before it, as the answer to `/tool` does, and so is not Markdown. */
  isResult: boolean;
  /** The last message before it that `canBeParent`. `null` at the start, and `undefined` if it is not loaded. */
  parentId: string | null | undefined;
}

/** The visible messages, and summaries, whose position is shown. A result goes with the message before it, as some providers reuse call ids. */
export function groupMessageRows(messages: Message[], hasEarlierPage: boolean): Row[] {
  const rows: Row[] = [];
  let parentId: Row["parentId"] = hasEarlierPage ? undefined : null;
  for (const message of messages) {
    const results = rows.at(-1)?.results;
    if (message.type !== "tool") {
      rows.push({ message, results: [], parentId, isResult: results?.at(-1)?.content === message.content });
    } else if (!message.hidden) results?.push(message);
    if (canBeParent(message)) parentId = message.id;
  }
  return rows.filter(({ message }) => !message.hidden || "summary" in message);
}
