import { removeThinkBlocks } from "../../lib/text/think_blocks.ts";
import type { Message } from "../../sdk/types/messages.ts";

/**
 * Parses consecutive values of `thread_messages.message`. An answer that version 0.1.0 stored may begin with the
 * model's reasoning, which is removed. The tool picker's answer repeats a tool's result, and is left as it is.
 */
export function parseMessageRows(rows: Record<string, unknown>[]): Message[] {
  const messages: Message[] = rows.map((row) => JSON.parse(row.message as string));
  messages.forEach((message, index) => {
    const previous = messages[index - 1];
    const repeatsResult = previous?.type === "tool" && previous.content === message.content;
    if (message.type === "ai" && !repeatsResult) message.content = removeThinkBlocks(message.content);
  });
  return messages;
}
