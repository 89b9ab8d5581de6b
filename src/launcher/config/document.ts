import { type Document, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit } from "yaml";
import { getErrorMessage } from "../../lib/errors.ts";
import { ConfigError, type KeyPath } from "./values.ts";

/** What the YAML text says about a key, beyond its value. */
export interface DocumentInfo {
  /** Returns the key's `file:line`. */
  getLocation(keyPath: KeyPath): string;
  /** Whether the value is an unquoted yes, no, on or off: text in YAML 1.2, and a boolean in YAML 1.1. */
  isAmbiguousBoolean(keyPath: KeyPath): boolean;
}

/** Bounds how often one anchor's value is repeated, through nested aliases too. */
const MAX_ALIAS_COUNT = 1000;

/** Returns the value of `document`, with its aliases resolved. */
export function evaluateDocument(document: Document) {
  try {
    return document.toJS({ maxAliasCount: MAX_ALIAS_COUNT });
  } catch (error) {
    if (!getErrorMessage(error).startsWith("Excessive alias count")) throw error;
    throw new Error(
      `aliases repeat the value of one &anchor ${MAX_ALIAS_COUNT} times or more; define a second anchor for some of them`,
    );
  }
}

const ERROR_HINTS: Record<string, string> = {
  DUPLICATE_KEY: "this key appears twice; merge the two into one",
  MULTIPLE_DOCS: `the config must be one YAML document; remove this "---"`,
  TAB_AS_INDENT: "YAML is indented with spaces, not tabs",
  TAG_RESOLVE_FAILED: `a value that starts with "!" needs quotes`,
};

/** The text offset of the key or item at `keyPath`, or of its nearest existing ancestor. */
function findKeyOffset(document: Document, keyPath: KeyPath): number {
  let node: unknown = document.contents;
  let offset = 0;
  for (const step of keyPath) {
    const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && key.value === step) : undefined;
    node = isSeq(node) ? node.get(step, true) : pair?.value;
    const marker = pair?.key ?? node;
    if (isNode(marker)) offset = marker.range![0];
  }
  return offset;
}

/** Evaluates a copy with those values marked, so that aliases and merge keys are followed. */
function findAmbiguousBooleans(document: Document): DocumentInfo["isAmbiguousBoolean"] {
  const marker = Symbol();
  const copy = document.clone();
  visit(copy, {
    Scalar(key, node) {
      const isPlainValue = key !== "key" && node.type === "PLAIN" && !node.tag;
      if (isPlainValue && /^(yes|no|on|off)$/i.test(node.source ?? "")) node.value = marker;
    },
  });
  const marked = evaluateDocument(copy);
  return (keyPath) => keyPath.reduce((value, step) => value?.[step], marked) === marker;
}

/**
 * Parses YAML and passes its value to `parse`. Every error, including a `ConfigError` from `parse`, is thrown as
 * `file:line: message` and never quotes `fileText`.
 */
export function readDocument<T>(
  fileText: string,
  file: string,
  parse: (value: unknown, info: DocumentInfo) => T,
): T {
  // The parser does not end a line at a lone CR, so one comment would extend to the end of the file.
  const text = fileText.replace(/\r\n?/g, "\n");
  const lineCounter = new LineCounter();
  const document = parseDocument(text, {
    lineCounter,
    prettyErrors: false,
    merge: true,
    resolveKnownTags: false,
    stringKeys: true,
  });
  const getLineNumber = (offset: number) => lineCounter.linePos(offset).line;

  function createLocatedError(offset: number, message: string): Error {
    const line = getLineNumber(offset);
    const hasNonBreakingSpace = text.split("\n")[line - 1]?.includes("\u00a0");
    return new Error(
      `${file}:${line}: ${message}${hasNonBreakingSpace ? " (this line has a non-breaking space)" : ""}`,
    );
  }

  const [yamlError] = [...document.errors, ...document.warnings];
  // The parser quotes source text only after a colon or a backslash.
  if (yamlError) {
    throw createLocatedError(
      yamlError.pos[0],
      ERROR_HINTS[yamlError.code] ?? `not valid YAML: ${yamlError.message.split(/: |\\/)[0]}`,
    );
  }
  visit(document, {
    Alias(_key, alias, parents) {
      const target = alias.resolve(document);
      if (target && !parents.includes(target)) return;
      const hint = `a value that starts with "*" needs quotes, unless it names an earlier, finished &anchor`;
      throw createLocatedError(alias.range![0], hint);
    },
  });

  try {
    return parse(evaluateDocument(document) ?? undefined, {
      getLocation: (keyPath) => `${file}:${getLineNumber(findKeyOffset(document, keyPath))}`,
      isAmbiguousBoolean: findAmbiguousBooleans(document),
    });
  } catch (error) {
    throw createLocatedError(
      findKeyOffset(document, error instanceof ConfigError ? error.keyPath : []),
      getErrorMessage(error),
    );
  }
}
