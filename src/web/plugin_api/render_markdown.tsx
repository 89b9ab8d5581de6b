/** `renderMarkdown` of a plugin's page. It is loaded on first use, where the module runs. */
import { render } from "preact";
import { MarkdownElements } from "../markdown/elements.tsx";
import { HighlightedCode } from "../markdown/highlighted_code.tsx";

export function renderMarkdown(container: HTMLElement, text: string): void {
  const root = document.createElement("div");
  render(<MarkdownElements text={text} Code={HighlightedCode} />, root);
  container.replaceChildren(root);
}
