import { isUtf8 } from "node:buffer";
import { getNodeValue, parseTree, printParseErrorCode, visit } from "jsonc-parser";
import { statPath } from "../../lib/fs/paths.ts";
import { isObject, type JsonObject, MAX_JSON_DEPTH, TOO_DEEP_MESSAGE } from "../../lib/json/parse.ts";
import { MIB } from "../../lib/units.ts";

const MAX_FILE_MIB = 4;
const PARSE_OPTIONS = { allowTrailingComma: true };

/** Parses a JSON object. Accepts comments and trailing commas, and rejects a duplicate key. */
export function parseJsonObject(text: string, path: string): JsonObject {
  const throwSyntaxError = (line: number, message: string): never => {
    throw new Error(`${path}:${line + 1}: ${message}`);
  };
  const keysByDepth: Set<string>[] = [];
  const enterContainer = (_offset: number, _length: number, line: number) => {
    if (keysByDepth.push(new Set()) > MAX_JSON_DEPTH) throwSyntaxError(line, TOO_DEEP_MESSAGE);
  };
  visit(text, {
    onObjectBegin: enterContainer,
    onArrayBegin: enterContainer,
    onObjectEnd: () => keysByDepth.pop(),
    onArrayEnd: () => keysByDepth.pop(),
    onObjectProperty(key, _offset, _length, line) {
      if (keysByDepth.at(-1)!.has(key)) {
        throwSyntaxError(line, `the key ${JSON.stringify(key)} appears twice`);
      }
      keysByDepth.at(-1)!.add(key);
    },
    onError(code, _offset, _length, line, column) {
      const message = printParseErrorCode(code).replace(/\B[A-Z]/g, " $&").toLowerCase();
      throwSyntaxError(line, `not valid JSON: ${message} in column ${column + 1}`);
    },
  }, PARSE_OPTIONS);
  const value: unknown = getNodeValue(parseTree(text, undefined, PARSE_OPTIONS)!);
  return isObject(value) ? value : throwSyntaxError(0, "must hold a JSON object");
}

/** The object in a package's JSON file, or `undefined` if there is no such file. */
export function readJsonFile(path: string): JsonObject | undefined {
  const info = statPath(path);
  if (!info) return undefined;
  if (!info.isFile || info.size > MAX_FILE_MIB * MIB) {
    throw new Error(`${path}: must be a file of at most ${MAX_FILE_MIB} MiB`);
  }
  const bytes = Deno.readFileSync(path);
  if (!isUtf8(bytes)) throw new Error(`${path}: not UTF-8 text; save it as UTF-8`);
  return parseJsonObject(new TextDecoder().decode(bytes), path);
}
