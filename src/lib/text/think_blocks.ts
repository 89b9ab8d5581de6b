/**
 * Some models write their reasoning into the answer's text, as `<think>…</think>`. Only blocks that precede the
 * answer are reasoning; a tag anywhere else is text.
 */
import { getCodeIndent } from "./trim_markdown.ts";

const OPENING_TAG = "<think>";
const CLOSING_TAG = "</think>";
/** An unclosed tag that starts a sentence, as in "<think> is a tag". */
const MENTION_PATTERN = /^<think>(?:[ ,.:]|$)/i;

export interface ThinkBlockSplitter {
  /** The blocks so far, with their tags and the whitespace around them. */
  readonly reasoning: string;
  /** Takes the next piece of the text, and returns what is now known to belong to the answer. */
  push(text: string): string;
  /** Returns the rest of the answer. */
  flush(): string;
}

/** The result does not depend on how the text is divided into pieces. */
export function createThinkBlockSplitter(): ThinkBlockSplitter {
  let state: "start" | "block" | "answer" = "start";
  let reasoning = "";
  let whitespace = "";
  let openBlock = "";
  /** The text that may be the start of a tag. */
  let pending = "";

  function startAnswer(text: string): string {
    state = "answer";
    if (reasoning === "") return whitespace + text;
    const indent = text && getCodeIndent(whitespace);
    reasoning += whitespace.slice(0, whitespace.length - indent.length);
    return indent + text;
  }

  function push(text: string): string {
    if (state === "answer") return text;
    pending += text;
    while (true) {
      if (state === "start") {
        const trimmed = pending.trimStart();
        whitespace += pending.slice(0, pending.length - trimmed.length);
        pending = trimmed;
        const head = pending.slice(0, OPENING_TAG.length).toLowerCase();
        if (!OPENING_TAG.startsWith(head)) return startAnswer(pending);
        if (head !== OPENING_TAG) return "";
        state = "block";
      }
      const closingIndex = pending.search(/<\/think>/i);
      const end = closingIndex < 0
        ? Math.max(pending.length - CLOSING_TAG.length, 0)
        : closingIndex + CLOSING_TAG.length;
      openBlock += pending.slice(0, end);
      pending = pending.slice(end);
      if (closingIndex < 0) return "";
      reasoning += whitespace + openBlock;
      [state, whitespace, openBlock] = ["start", "", ""];
    }
  }

  function flush(): string {
    if (state === "answer") return "";
    const rest = openBlock + pending;
    if (state === "start" || MENTION_PATTERN.test(rest)) return startAnswer(rest);
    reasoning += whitespace + rest + CLOSING_TAG;
    state = "answer";
    return "";
  }

  return {
    get reasoning() {
      return reasoning;
    },
    push,
    flush,
  };
}

export function removeThinkBlocks(text: string): string {
  const splitter = createThinkBlockSplitter();
  return splitter.push(text) + splitter.flush();
}
