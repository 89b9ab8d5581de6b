/** The end of `leadingWhitespace` if it makes the next line an indented code block, and otherwise "". */
export function getCodeIndent(leadingWhitespace: string): string {
  const indent = leadingWhitespace.slice(leadingWhitespace.lastIndexOf("\n") + 1);
  return /^(?: {4}|\t)/.test(indent) ? indent : "";
}

/** Like `trim`, but an indented code block at the start stays one. */
export function trimMarkdown(text: string): string {
  const trimmed = text.trim();
  return trimmed && getCodeIndent(text.slice(0, text.length - text.trimStart().length)) + trimmed;
}
