/** Edits YAML in its text, because printing a parsed document would respace and requote every other line. */
import { isDeepStrictEqual } from "node:util";
import {
  isCollection,
  isMap,
  isPair,
  isScalar,
  isSeq,
  type Node,
  parseDocument,
  stringify,
  type YAMLMap,
  type YAMLSeq,
} from "yaml";
import { evaluateDocument } from "../../launcher/config/document.ts";
import type { KeyPath } from "../../launcher/config/values.ts";

type Collection = YAMLMap | YAMLSeq;
type Data = Record<string | number, unknown>;

const parseYaml = (text: string) => parseDocument(text, { merge: true, stringKeys: true });
/** Round-trips through JSON, so that each alias is a separate copy and an edit to its anchor is detected. */
const parseData = (text: string): Data => JSON.parse(JSON.stringify(evaluateDocument(parseYaml(text)) ?? {}));
const getValue = (data: Data, path: KeyPath) => path.reduce((value, key) => value[key] as Data, data);
const spliceText = (text: string, start: number, end: number, insert = "") =>
  text.slice(0, start) + insert + text.slice(end);
const findLineStart = (text: string, offset: number) => text.slice(0, offset).lastIndexOf("\n") + 1;
const getColumn = (text: string, { range }: Node) => range![0] - findLineStart(text, range![0]);

/** The end offset of the last value in `node`. A block collection's own range includes trailing comments. */
function findEndOffset(node: unknown): number {
  if (isPair(node)) return findEndOffset(node.value ?? node.key);
  return isCollection(node) && !node.flow ? findEndOffset(node.items.at(-1)) : (node as Node).range![1];
}

/** The start of the line after `end`, and after any comments that are indented past `column`. */
function findNextLine(text: string, end: number, column: number): number {
  const rest = new RegExp(`[^\\n]*\\n?( {${column + 1},}#[^\\n]*\\n?)*`, "y");
  rest.lastIndex = end - 1;
  return rest.exec(text)![0].length + end - 1;
}

function insertBlock(text: string, offset: number, column: number, value: unknown): string {
  const lines = stringify(value, { lineWidth: 0 }).replace(/^(?=.)/gm, " ".repeat(column));
  const block = offset === 0 || text[offset - 1] === "\n" ? lines : `\n${lines}`;
  return spliceText(text, offset, offset, text.includes("\r\n") ? block.replaceAll("\n", "\r\n") : block);
}

function addItem(text: string, parent: Collection, key: KeyPath[number], value: unknown): string {
  const addition = isSeq(parent) ? [value] : { [key]: value };
  const items: unknown[] = parent.items;
  if (parent.flow) {
    const offset = items.length > 0 ? findEndOffset(items.at(-1)) : parent.range![0] + 1;
    return spliceText(
      text,
      offset,
      offset,
      (items.length > 0 ? ", " : "") + JSON.stringify(addition).slice(1, -1),
    );
  }
  // Insert a scalar after the last scalar of the mapping, above any nested block.
  const lastScalarPair = typeof value !== "object" &&
    items.findLast((item) => isPair(item) && isScalar(item.value));
  const column = getColumn(text, parent);
  return insertBlock(
    text,
    findNextLine(text, findEndOffset(lastScalarPair || parent), column),
    column,
    addition,
  );
}

function replaceNode(text: string, parent: Collection, node: Node, value: unknown): string {
  const [start, end] = node.range!;
  const trimmedStart = text.slice(0, start).replace(/ +$/, "").length;
  if (typeof value === "object" && !parent.flow) {
    const nextLineOffset = findNextLine(text, end, Number.MAX_SAFE_INTEGER);
    const edited = insertBlock(text, nextLineOffset, getColumn(text, parent) + 2, value);
    return start === end ? edited : spliceText(edited, trimmedStart, end);
  }
  const inline = parent.flow ? JSON.stringify(value) : stringify(value, { lineWidth: 0 }).trimEnd();
  return start === end
    ? spliceText(text, trimmedStart, trimmedStart, ` ${inline}`)
    : spliceText(text, start, end, inline);
}

/** Returns `edited` if it parses to `expected`. With anchors, an edit can change other values too. */
function verifyEdit(edited: string, expected: Data): string {
  try {
    if (parseYaml(edited).errors.length === 0 && isDeepStrictEqual(parseData(edited), expected)) {
      return edited;
    }
  } catch {
    // `toJS` throws if the edit removed the anchor of an alias.
  }
  throw new Error("The anchors or layout of the config prevent a safe edit. Make this change by hand.");
}

/** Sets a single value, or adds a key or list item that is not there yet, with any parents that it needs. */
export function setYamlValue(text: string, path: KeyPath, value: unknown): string {
  const expected = parseData(text);
  // The copy has ordinary prototypes, which a manifest's objects lack and `verifyEdit` compares.
  const copy = structuredClone(value);
  path.reduce((data, key, depth) => {
    const empty = typeof path[depth + 1] === "number" ? [] : {};
    return (data[key] = depth === path.length - 1 ? copy : data[key] ?? empty) as Data;
  }, expected);

  let parent: unknown = parseYaml(text).contents;
  if (!isCollection(parent)) return verifyEdit(insertBlock(text, text.length, 0, expected), expected);
  for (let depth = 0;; depth++) {
    const collection = parent as Collection;
    const key = path[depth]!;
    parent = collection.get(key, true);
    if (depth < path.length - 1 && isCollection(parent) && parent.items.length > 0) continue;
    const subtree = getValue(expected, path.slice(0, depth + 1));
    const edited = parent
      ? replaceNode(text, collection, parent as Node, subtree)
      : addItem(text, collection, key, subtree);
    return verifyEdit(edited, expected);
  }
}

/** Removes an item from the list under a top-level key, with the comments inside it. */
export function removeYamlItem(text: string, key: string, index: number): string {
  const expected = parseData(text);
  (expected[key] as unknown[]).splice(index, 1);
  const list = parseYaml(text).get(key);
  if (!isSeq<Node>(list)) return verifyEdit(text, expected);
  const { [index - 1]: previous, [index]: item, [index + 1]: next } = list.items;
  const start = item!.range![0];
  if (list.flow) {
    const [from, to] = previous
      ? [findEndOffset(previous), findEndOffset(item)]
      : [start, next ? next.range![0] : findEndOffset(list) - 1];
    return verifyEdit(spliceText(text, from, to), expected);
  }
  if (!previous && !next) expected[key] = null;
  const column = getColumn(text, list);
  const dashLine = `\n${text}`.lastIndexOf(`\n${" ".repeat(column)}-`, start);
  return verifyEdit(spliceText(text, dashLine, findNextLine(text, findEndOffset(item), column)), expected);
}

/** Removes `name` from the mapping under a top-level key, with the comments inside its value. */
export function removeYamlKey(text: string, key: string, name: string): string {
  const expected = parseData(text);
  delete (expected[key] as Data)[name];
  const mapping = parseYaml(text).get(key);
  const pairs = isMap<Node>(mapping) ? mapping.items : [];
  const index = pairs.findIndex((pair) => String(pair.key) === name);
  const { [index - 1]: previous, [index]: pair, [index + 1]: next } = pairs;
  if (!pair) return verifyEdit(text, expected);
  const start = pair.key.range![0];
  if ((mapping as YAMLMap).flow) {
    const [from, to] = previous
      ? [findEndOffset(previous), findEndOffset(pair)]
      : [start, next ? next.key.range![0] : findEndOffset(mapping) - 1];
    return verifyEdit(spliceText(text, from, to), expected);
  }
  if (!previous && !next) expected[key] = null;
  const end = findNextLine(text, findEndOffset(pair), getColumn(text, pair.key));
  return verifyEdit(spliceText(text, findLineStart(text, start), end), expected);
}
