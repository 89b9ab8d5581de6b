/** Syntax highlighting as elements. It is loaded when the first code block with a language is shown. */
import { common, createLowlight } from "lowlight";
import type { ComponentChild } from "preact";

const LOWLIGHT = createLowlight(common);
type SyntaxNode = ReturnType<typeof LOWLIGHT.highlight>["children"][number];

function renderSyntaxNode(node: SyntaxNode): ComponentChild {
  if (node.type !== "element") return node.type === "text" && node.value;
  return (
    <span class={(node.properties.className as string[]).join(" ")}>
      {node.children.map(renderSyntaxNode)}
    </span>
  );
}

export function highlightCode(text: string, language: string): ComponentChild {
  return LOWLIGHT.registered(language)
    ? LOWLIGHT.highlight(language, text).children.map(renderSyntaxNode)
    : text;
}
