/** A summary message starts a segment of a thread, and replaces all earlier segments in requests. */
import type { HumanMessage, Message } from "../../sdk/types/messages.ts";

export const isSummary = (message: Message | undefined): message is HumanMessage =>
  message?.type === "human" && message.summary !== undefined;

/** The index at which the last segment starts. */
export const getWindowStart = (messages: Message[]) => Math.max(messages.findLastIndex(isSummary), 0);

/** Returns at least one segment. */
export function splitIntoSegments(messages: Message[]): Message[][] {
  const starts = [0, ...messages.keys().filter((index) => index > 0 && isSummary(messages[index]))];
  return starts.map((start, index) => messages.slice(start, starts[index + 1]));
}

/**
 * Puts the summary of the segment `before` back at the start of `after`, a hook's replacement for it. The hook may
 * change the text, and removes it by removing the message, but cannot make earlier segments part of requests again.
 */
export function restoreSummary(before: Message[], after: Message[]): Message[] {
  const [original] = before;
  if (!isSummary(original) || after[0] === original) return after;
  const returned = after.find(({ id, type }) => id === original.id && type === "human");
  const content = returned?.content ?? "";
  return [
    content === original.content ? original : { ...original, content },
    ...after.filter(({ id, type }) => id !== original.id || type !== "human"),
  ];
}
