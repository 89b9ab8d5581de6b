/** Serializes a thread of any length, a batch of messages at a time. Hidden messages are omitted. */
import type { Message, ThreadSummary } from "../../sdk/types/messages.ts";

const BATCH_MESSAGES = 50;
const HEADINGS = { human: "User", ai: "Assistant" };

/** Reads the messages with indexes from `from` to before `end`. */
type ReadBatch = (from: number, end: number) => Promise<Message[]>;

export async function* readInBatches(readBatch: ReadBatch): AsyncGenerator<Message> {
  for (let from = 0;; from += BATCH_MESSAGES) {
    const messages = await readBatch(from, from + BATCH_MESSAGES);
    yield* messages.filter(({ hidden }) => !hidden);
    if (messages.length < BATCH_MESSAGES) return;
  }
}

export async function* serializeJsonArray(messages: AsyncIterable<Message>): AsyncGenerator<string> {
  let separator = "";
  yield "[";
  for await (const message of messages) {
    yield separator + JSON.stringify(message);
    separator = ",";
  }
  yield "]";
}

async function* serializeAsJson({ values, ...summary }: ThreadSummary, messages: AsyncIterable<Message>) {
  yield `${JSON.stringify(summary).slice(0, -1)},"values":{"title":${
    JSON.stringify(values.title)
  },"messages":`;
  yield* serializeJsonArray(messages);
  yield "}}\n";
}

/** Escapes text for one line of Markdown. */
const escapeLine = (text: string) => text.replace(/\s+/g, " ").replace(/[\\`*_[\]<>#&~]/g, "\\$&");

/** The fence is longer than any run of backticks in `text`. */
function formatCodeBlock(text: string, language = ""): string {
  const longestRun = text.matchAll(/`+/g).reduce((longest, [run]) => Math.max(longest, run.length), 2);
  const fence = "`".repeat(longestRun + 1);
  return `${fence}${language}\n${text}\n${fence}`;
}

/** Closes a code block that `markdown` leaves open, which would otherwise contain every later message. */
function closeOpenFence(markdown: string): string {
  let opening: { indent: string; fence: string } | undefined;
  for (const [, indent, fence, info] of markdown.matchAll(/^( {0,3})(`{3,}|~{3,})(.*)/gm)) {
    if (opening) {
      if (fence!.startsWith(opening.fence) && info!.trim() === "") opening = undefined;
    } else if (fence![0] === "~" || !info!.includes("`")) opening = { indent: indent!, fence: fence! };
  }
  return opening ? `${markdown}\n${opening.indent}${opening.fence}` : markdown;
}

function formatMessageBlocks(message: Message): string[] {
  const files = message.type === "human" ? message.attachments : message.type === "tool" ? message.files : [];
  const fileLines = files?.map(({ path }) => `File: ${escapeLine(path)}`) ?? [];
  if (message.type === "tool") {
    const heading = `### ${message.is_error ? "Error from" : "Result of"} ${escapeLine(message.name)}`;
    return [heading, formatCodeBlock(message.content), ...fileLines];
  }
  const blocks = [`## ${HEADINGS[message.type]}`, closeOpenFence(message.content), ...fileLines];
  if (message.type === "human") return blocks;
  for (const { name, args } of message.tool_calls ?? []) {
    blocks.push(`### Call of ${escapeLine(name)}`, formatCodeBlock(JSON.stringify(args, null, 2), "json"));
  }
  return message.incomplete ? [...blocks, "_This answer is incomplete._"] : blocks;
}

async function* serializeAsMarkdown({ values, created_at }: ThreadSummary, messages: AsyncIterable<Message>) {
  yield `# ${escapeLine(values.title || "Conversation")}\n\n${created_at}\n`;
  for await (const message of messages) {
    yield `\n${formatMessageBlocks(message).filter(Boolean).join("\n\n")}\n`;
  }
}

export async function* encodeTexts(texts: AsyncIterable<string>): AsyncGenerator<Uint8Array> {
  for await (const text of texts) yield new TextEncoder().encode(text);
}

export const EXPORT_FORMATS = {
  md: { mediaType: "text/markdown", serializeThread: serializeAsMarkdown },
  json: { mediaType: "application/json", serializeThread: serializeAsJson },
};
