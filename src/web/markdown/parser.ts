/** Markdown as a tree of tokens. HTML in the source stays text, except `<br>`, which tables need. */
import { tasklist } from "@mdit/plugin-tasklist";
import { tex } from "@mdit/plugin-tex";
import MarkdownIt, { type Env, type StateInline, type Token } from "markdown-it";
import cjkFriendly from "markdown-it-cjk-friendly";

export interface MarkdownNode {
  token: Token;
  children: MarkdownNode[];
}

/** The parser omits text that is nested deeper. */
const MAX_NESTING = 40;
/** The bounds keep the cost linear in a text of opening delimiters. */
const INLINE_MATH = /\\\((.{1,1000}?)\\\)|\\\[(.{1,1000}?)\\\]|\$\$(.{1,1000}?)\$\$/sy;
const LINE_BREAK_TAG = /<br ?\/?>/iy;

/** An inline rule that turns a match of the sticky `pattern` into a token, whose content is the group that matched. */
function createInlineRule(type: string, pattern: RegExp) {
  return (state: StateInline, isSilent: boolean): boolean => {
    pattern.lastIndex = state.pos;
    const match = pattern.exec(state.src);
    if (!match || pattern.lastIndex > state.posMax) return false;
    if (!isSilent) {
      const [source, ...groups] = match;
      Object.assign(state.push(type, "", 0), { markup: source.slice(0, 2), content: groups.join("") });
    }
    state.pos = pattern.lastIndex;
    return true;
  };
}

function createParser() {
  const parser = new MarkdownIt({ linkify: true, maxNesting: MAX_NESTING })
    .use(cjkFriendly)
    .use(tasklist, { label: false })
    .use(tex, { delimiters: "all", render: () => "" });
  // A file name such as `setup.py` is also a host name.
  parser.linkify.set({ fuzzyLink: false });
  // The extension takes display maths only on lines of its own, and models also write it inside a sentence.
  parser.inline.ruler.at("math_inline_bracket", createInlineRule("math_inline", INLINE_MATH));
  parser.inline.ruler.push("line_break_tag", createInlineRule("hardbreak", LINE_BREAK_TAG));
  return parser;
}

const PARSER = createParser();
const BLOCK_PARSER = createParser().disable(["inline", "linkify", "task_list"]);

/**
 * Splits `text` into its top-level blocks without parsing their inline content, so that a growing text costs little
 * more than its last block. `references` has the link definitions, as JSON.
 */
export function splitBlocks(text: string): { sources: string[]; references: string } {
  const env: Env = {};
  const lines = text.split(/(?<=\n|\r(?!\n))/);
  const sources = BLOCK_PARSER.parse(text, env)
    .flatMap(({ level, map, hidden }) => level === 0 && map && !hidden ? lines.slice(...map).join("") : []);
  return { sources, references: JSON.stringify(env.references ?? {}) };
}

function buildTree(tokens: Token[]): MarkdownNode[] {
  const stack: MarkdownNode[][] = [[]];
  for (const token of tokens) {
    if (token.nesting === -1) {
      stack.pop();
      continue;
    }
    const children = buildTree(token.children ?? []);
    stack.at(-1)!.push({ token, children });
    if (token.nesting === 1) stack.push(children);
  }
  return stack[0]!;
}

/** Returns `undefined` if the block is nested too deeply, or is a table that is mostly padding. */
export function parseBlock(source: string, references: string): MarkdownNode[] | undefined {
  const tokens = PARSER.parse(source, { references: JSON.parse(references) });
  const isTooDeep = ({ level, children }: Token): boolean =>
    level >= MAX_NESTING - 1 || (children?.some(isTooDeep) ?? false);
  const cellCount = tokens.filter(({ type }) => type === "td_open").length;
  return tokens.some(isTooDeep) || cellCount > source.length ? undefined : buildTree(tokens);
}
