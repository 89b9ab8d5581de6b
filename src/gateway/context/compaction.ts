/** Shortens what is sent of a thread. It only marks messages and inserts a summary, so the thread stays whole. */
import type { Message } from "../../sdk/types/messages.ts";
import type { Transcript } from "../runs/transcript.ts";
import { MAX_REQUEST_BYTES, sumSizes } from "./budget.ts";
import { getSentBytes, limitMessage, limitMessages } from "./excerpts.ts";
import { isSummary } from "./segments.ts";

/** Excerpts alone must reach this share of the budget, so that many requests share a prefix before the next change. */
const TARGET_SHARE = 0.7;
/** The share of the budget for the recent messages that are kept after a summary, and for the summary itself. */
const RETAINED_SHARE = 0.25;
/** A shorter tool result is not replaced by a reference. */
const MIN_OFFLOADED_BYTES = 1000;

/** Resolves to a summary message of at most about `maxBytes`. */
type Summarize = (messages: Message[], maxBytes: number) => Promise<Message>;

/**
 * `window` is a thread's last segment. Returns it unchanged if it fits in `budget`, and otherwise with excerpts marked
 * and, unless they suffice, a summary inserted before the recent messages.
 */
export async function compactWindow(
  transcript: Transcript,
  window: Message[],
  budget: number,
  summarize: Summarize,
): Promise<Message[]> {
  const measureSent = (messages: Message[]) => sumSizes(messages, (each) => getSentBytes(transcript, each));
  // Hooks receive the whole text of a message of which the model gets an excerpt.
  const fitsWithin = (messages: Message[], share: number) =>
    measureSent(messages) <= budget * share &&
    sumSizes(messages, transcript.getBatchBytes) <= MAX_REQUEST_BYTES * share;
  if (fitsWithin(window, 1)) return window;

  const newestStart = Math.max(window.findLastIndex(({ type, hidden }) => type !== "tool" && !hidden), 0);
  const older = window.slice(0, newestStart).map((message) =>
    message.type === "tool" && getSentBytes(transcript, message) > MIN_OFFLOADED_BYTES
      ? limitMessage(transcript, message, 0)
      : message
  );
  const newestBudget = budget - Math.min(measureSent(older), budget * RETAINED_SHARE);
  const newest = limitMessages(transcript, window.slice(newestStart), newestBudget);
  const marked = [...older, ...newest];
  if (fitsWithin(marked, TARGET_SHARE) || fitsWithin(older, RETAINED_SHARE) && fitsWithin(marked, 1)) {
    return marked;
  }

  let end = fitsWithin(newest, 1) ? newestStart : marked.length;
  let sentBytes = measureSent(newest);
  let batchBytes = sumSizes(newest, transcript.getBatchBytes);
  for (let index = newestStart - 1; index > 0; index--) {
    sentBytes += getSentBytes(transcript, marked[index]!);
    batchBytes += transcript.getBatchBytes(marked[index]!);
    if (sentBytes > budget * RETAINED_SHARE || batchBytes > MAX_REQUEST_BYTES * RETAINED_SHARE) break;
    if (marked[index]!.type !== "tool") end = index;
  }
  if (end === 0 || end === 1 && isSummary(window[0])) return marked;
  const summarized = window.slice(0, end);
  return [...summarized, await summarize(summarized, budget * RETAINED_SHARE), ...marked.slice(end)];
}
