/** A run's working copy of its thread, and its difference from the stored messages. */
import { truncateCodePoints } from "../../lib/text/length.ts";
import { getFileName } from "../../protocol/thread_files.ts";
import type { AiMessage, Message } from "../../sdk/types/messages.ts";
import type { MessageSplice } from "../../storage/threads/lease.ts";
import type { MessageEntry } from "../../storage/threads/message_writes.ts";
import { getAttachments } from "../context/attachments.ts";
import { getBatchBytes, getJsonBytes, MAX_BATCH_BYTES } from "../middleware/message_batches.ts";
import type { Reasoning } from "../models/reasoning.ts";

const DERIVED_TITLE_LENGTH = 60;
const OVERSIZED_CONTENT = "[This message is too large for hooks and for the model, and is omitted.]";

export interface Transcript {
  /** The number of stored messages before `messages`. A summary replaces them, so the run does not read them. */
  offset: number;
  /** The messages that have passed their hooks so far. Replace the array; never mutate it or its messages. */
  messages: Message[];
  /** The messages that are stored or queued to be stored. */
  stored: Message[];
  setReasoning(message: Message, reasoning: Reasoning | undefined): void;
  getReasoning(message: AiMessage): Reasoning | undefined;
  /** Returns the splice that turns `stored` into `messages`. Its index counts from the start of the thread. */
  diffFromStored(messages: Message[]): MessageSplice;
  /** The size of its JSON. */
  getMessageBytes(message: Message): number;
  getBatchBytes(message: Message): number;
  getReasoningBytes(message: Message): number;
}

/** Returns a prefix of the first visible user message, or else of its first file's name, on one line. */
export function deriveTitle(messages: Message[]): string {
  const first = messages.find((message) => message.type === "human" && !message.hidden);
  if (!first) return "";
  const text = first.content.trim() || getFileName(getAttachments(first)[0]?.path ?? "");
  return truncateCodePoints(text, DERIVED_TITLE_LENGTH).replace(/\s+/g, " ").trim();
}

/** A hook that rebuilds a message may keep only the ids of its calls. */
function getReasoningKeys(message: Message): string[] {
  const calls = message.type === "ai" ? message.tool_calls ?? [] : [];
  return [message.id, ...calls.map((call) => `call ${call.id}`)];
}

/** `draft` contains the messages that a paused run had not yet published. */
export function createTranscript(entries: MessageEntry[], offset: number, draft?: MessageSplice): Transcript {
  const reasoningByKey = new Map<string, Reasoning>();
  const setReasoning: Transcript["setReasoning"] = (message, reasoning) => {
    if (reasoning) { for (const key of getReasoningKeys(message)) reasoningByKey.set(key, reasoning); }
  };
  const getReasoning = (message: Message) =>
    reasoningByKey.size === 0
      ? undefined
      : getReasoningKeys(message).map((key) => reasoningByKey.get(key)).find(Boolean);
  const sizes = new WeakMap<Message | Reasoning, number>();
  const getCachedBytes = (value?: Message | Reasoning) =>
    value ? sizes.getOrInsertComputed(value, getJsonBytes) : 0;
  /** By ID, the stored messages that no frame can hold. The run has placeholders for them. */
  const oversizedById = new Map<string, Message>();

  function loadEntry({ message, reasoning }: MessageEntry): Message {
    setReasoning(message, reasoning as Reasoning | undefined);
    if (getCachedBytes(message) <= MAX_BATCH_BYTES) return message;
    oversizedById.set(message.id, message);
    const placeholder = { ...message, content: OVERSIZED_CONTENT };
    if (placeholder.type === "ai") {
      placeholder.tool_calls &&= placeholder.tool_calls.map((call) => ({ ...call, args: {} }));
    }
    return placeholder;
  }

  function createEntry(message: Message): MessageEntry {
    const original = message.content === OVERSIZED_CONTENT ? oversizedById.get(message.id) : undefined;
    return { message: original ?? message, reasoning: getReasoning(message) };
  }

  const stored = entries.map(loadEntry);

  return {
    offset,
    stored,
    messages: draft ? stored.slice(0, draft.from - offset).concat(draft.entries.map(loadEntry)) : stored,
    setReasoning,
    getReasoning,
    diffFromStored(messages) {
      let from = 0;
      while (from < messages.length && messages[from] === this.stored[from]) from++;
      return { from: offset + from, entries: messages.slice(from).map(createEntry) };
    },
    getMessageBytes: getCachedBytes,
    getBatchBytes: (message) => getBatchBytes(message, getCachedBytes(message)),
    getReasoningBytes: (message) => getCachedBytes(getReasoning(message)),
  };
}
