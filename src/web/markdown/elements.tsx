/** Markdown as elements. No HTML string reaches the page: markup in the source stays text. */
import { Image, Square, SquareCheck } from "lucide-preact";
import { type ComponentChild, type ComponentType, h } from "preact";
import { useMemo } from "preact/hooks";
import type { CodeProps } from "./highlighted_code.tsx";
import { parseSafeUrl } from "./safe_url.ts";
import { Formula } from "./formula.tsx";
import { type MarkdownNode, parseBlock, splitBlocks } from "./parser.ts";

type CodeComponent = ComponentType<CodeProps>;

export function MarkdownElements({ text, Code }: { text: string; Code: CodeComponent }) {
  const { sources, references } = useMemo(() => splitBlocks(text), [text]);
  return (
    <div class="markdown">
      {sources.map((source, index) => (
        <Block key={index} source={source} references={references} Code={Code} />
      ))}
    </div>
  );
}

function Block({ source, references, Code }: { source: string; references: string; Code: CodeComponent }) {
  return useMemo(
    () => (
      <>
        {parseBlock(source, references)?.map((node) => renderNode(node, Code)) ?? (
          <p class="plain-text">{source}</p>
        )}
      </>
    ),
    [source, references],
  );
}

/** An element with `dir="auto"` takes the direction of its first word. A container needs it, and not its blocks. */
function renderNode({ token, children: nodes }: MarkdownNode, Code: CodeComponent): ComponentChild {
  const { type, tag, content } = token;
  const children = nodes.map((node) => renderNode(node, Code));
  const dir = token.block && token.level === 0 ? "auto" : undefined;
  const getAttribute = (name: string) => String(token.attrGet(name) ?? "");
  switch (type) {
    case "text":
      return content;
    case "inline":
      return children;
    case "softbreak":
    case "hardbreak":
      return <br />;
    case "hr":
      return <hr />;
    case "paragraph_open":
      return token.hidden ? children : <p dir={dir}>{children}</p>;
    case "heading_open":
      // The screen's title is its only h1.
      return h(`h${Math.min(Number(tag[1]) + 1, 6)}`, { dir }, children);
    case "code_inline":
      return <code dir="ltr">{content}</code>;
    case "code_block":
    case "fence":
      return (
        <Code
          text={content.replace(/\n$/, "")}
          caption={token.info}
          language={token.info.split(" ")[0]}
        />
      );
    case "math_inline":
    case "math_block":
      return <Formula source={content} isDisplay={["$$", "\\["].includes(token.markup)} />;
    case "ordered_list_open":
      return <ol dir={dir} start={Number(token.attrGet("start") ?? 1)}>{children}</ol>;
    case "list_item_open":
      return <li class={getAttribute("class") ? "task" : undefined}>{children}</li>;
    case "checkbox_input": {
      const isChecked = getAttribute("checked") !== "";
      return h(isChecked ? SquareCheck : Square, { role: "img", "aria-label": isChecked ? "☑" : "☐" });
    }
    case "link_open":
      return renderLink(getAttribute("href"), children);
    case "image":
      // Loading it would tell its server what is in the URL, so it becomes a link.
      return renderLink(getAttribute("src"), [<Image key="icon" />, content || getAttribute("src")]);
    case "table_open":
      return (
        <div class="table-scroll" tabIndex={0} dir={dir}>
          <table>{children}</table>
        </div>
      );
    case "th_open":
    case "td_open":
      return h(tag, { style: { textAlign: getAttribute("style").split(":")[1] } }, children);
    default:
      return token.nesting === 1 ? h(tag, { dir }, children) : content;
  }
}

function renderLink(target: string, children: ComponentChild) {
  const href = parseSafeUrl(target);
  return href
    ? <a href={href} title={href} target="_blank" rel="noopener noreferrer">{children}</a>
    : children;
}
