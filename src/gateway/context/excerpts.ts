/** Replaces a long message, in a request only, with its beginning and a reference to a file that has all of it. */
import { truncateBytes } from "../../lib/text/length.ts";
import type { Message } from "../../sdk/types/messages.ts";
import { getJsonBytes } from "../middleware/message_batches.ts";
import type { Transcript } from "../runs/transcript.ts";
import { formatAttachments, getAttachments, IMAGE_ESTIMATE_BYTES, isImage } from "./attachments.ts";
import { computeSizeLimit, sumSizes } from "./budget.ts";
import type { ContextFiles } from "./context_files.ts";

/** An upper bound on the size of the reference and of a message's other fields. */
const REFERENCE_BYTES = 450;
/** The size of the excerpt of an old tool result, and the minimum for any message. */
const MIN_EXCERPT_BYTES = 200;

const getImageBytes = (message: Message) =>
  getAttachments(message).filter(isImage).length * IMAGE_ESTIMATE_BYTES;

/** What is sent with an excerpt of `message`: the reference, its attachments, and its calls without their arguments. */
function getOverheadBytes(message: Message): number {
  const calls = message.type === "ai" ? message.tool_calls ?? [] : [];
  return REFERENCE_BYTES + sumSizes(getAttachments(message), getJsonBytes) + getImageBytes(message) +
    sumSizes(calls, (call) => getJsonBytes({ ...call, args: {} }));
}

/** The size of `message` in a request, with its reasoning. */
export function getSentBytes(transcript: Transcript, message: Message): number {
  if (message.excerpt_bytes !== undefined) return message.excerpt_bytes + getOverheadBytes(message);
  return transcript.getMessageBytes(message) + transcript.getReasoningBytes(message) + getImageBytes(message);
}

/** Sets `excerpt_bytes` if `message` is sent as more than `maxBytes`, and an excerpt would be shorter. */
export function limitMessage(transcript: Transcript, message: Message, maxBytes: number): Message {
  const sentBytes = getSentBytes(transcript, message);
  if (sentBytes <= maxBytes) return message;
  const overheadBytes = getOverheadBytes(message);
  const excerptBytes = Math.max(maxBytes - overheadBytes, MIN_EXCERPT_BYTES);
  return excerptBytes + overheadBytes < sentBytes ? { ...message, excerpt_bytes: excerptBytes } : message;
}

/** Limits the longest of `messages`, so that all of them fit in `budget` if excerpts can achieve that. */
export function limitMessages(transcript: Transcript, messages: Message[], budget: number): Message[] {
  const maxBytes = computeSizeLimit(messages.map((message) => getSentBytes(transcript, message)), budget);
  return messages.map((message) => limitMessage(transcript, message, maxBytes));
}

/** The content of `message`, and a line for each of its tool calls and attachments. */
export function formatMessageText(message: Message): string {
  const calls = message.type === "ai" ? message.tool_calls ?? [] : [];
  const callLines = calls.map(({ name, args }) => `[Tool call] ${name} ${JSON.stringify(args)}`);
  return [message.content, ...callLines, ...formatAttachments(message)].filter(Boolean).join("\n");
}

/** Returns `messages` as they are sent. They must have passed every hook, because their text is saved in files. */
export async function renderExcerpts(messages: Message[], files: ContextFiles): Promise<Message[]> {
  const rendered = [...messages];
  // Newest first, because those files are the most useful if not all of them fit.
  for (const [index, message] of [...messages.entries()].reverse()) {
    if (message.excerpt_bytes === undefined) continue;
    const text = formatMessageText(message);
    const excerpt = truncateBytes(text, message.excerpt_bytes);
    if (excerpt === text) continue;
    const path = await files.saveMessage(text);
    const reference = path
      ? `The whole text is in ${path}. Use grep, or read_file with offset or column.`
      : "The rest is unavailable.";
    const content = `${excerpt}\n[Truncated to ${excerpt.length} of ${text.length} characters. ${reference}]`;
    rendered[index] = message.type === "ai"
      ? { ...message, content, tool_calls: message.tool_calls?.map((call) => ({ ...call, args: {} })) }
      : { ...message, content };
  }
  return rendered;
}
