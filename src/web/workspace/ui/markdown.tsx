import { signal } from "@preact/signals";
import { CodeBlock } from "./code_block.tsx";

/** The parser is a third of the workspace's code, so it loads in the background and does not delay the first screen. */
const renderer = signal<typeof import("../../markdown/elements.tsx") | null>(null);
import("../../markdown/elements.tsx").then((module) => renderer.value = module, console.error);

/** Markdown in the workspace, where code has a caption and a copy button. */
export function Markdown({ text }: { text: string }) {
  const Elements = renderer.value?.MarkdownElements;
  return Elements ? <Elements text={text} Code={CodeBlock} /> : <p class="plain-text">{text}</p>;
}
