/** From revision 2026-07-28, a tool's schema may ask for arguments to be repeated in `Mcp-Param-*` headers. */
import { Buffer } from "node:buffer";
import { isObject, type JsonObject } from "../../../../../lib/json/parse.ts";

const KEYWORD = "x-mcp-header";
const HEADER_TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
const HEADER_TYPES = ["string", "integer", "boolean"];
/** Their values are data, in which the keyword means nothing. */
const VALUE_KEYWORDS = ["const", "default", "enum", "examples"];

/** Each argument's path, by the lower-case name of its header. */
export type HeaderParameters = Map<string, string[]>;

/** `path` is absent for a schema that is not reached through `properties` alone. */
function collectParameters(schema: unknown, path: string[] | undefined, parameters: HeaderParameters): void {
  if (typeof schema !== "object" || schema === null) return;
  for (const [keyword, value] of Object.entries(schema)) {
    if (keyword === "properties" && isObject(value)) {
      for (const [key, child] of Object.entries(value)) {
        collectParameters(child, path && [...path, key], parameters);
      }
    } else if (keyword === KEYWORD) {
      if (typeof value !== "string" || !HEADER_TOKEN.test(value)) {
        throw new Error(`${KEYWORD} is not a header name`);
      }
      if (!path?.length || !HEADER_TYPES.includes((schema as JsonObject).type as string)) {
        throw new Error(`${KEYWORD} applies only to a string, integer or boolean property`);
      }
      if (parameters.has(value.toLowerCase())) throw new Error(`two properties have the same ${KEYWORD}`);
      parameters.set(value.toLowerCase(), path);
    } else if (!VALUE_KEYWORDS.includes(keyword)) collectParameters(value, undefined, parameters);
  }
}

/** Throws if a declaration is invalid, which makes the tool invalid. */
export function parseHeaderParameters(inputSchema: unknown): HeaderParameters {
  const parameters: HeaderParameters = new Map();
  collectParameters(inputSchema, [], parameters);
  return parameters;
}

function encodeHeaderValue(text: string): string {
  const isPlain = /^[!-~]([\t -~]*[!-~])?$/.test(text) && !/^=\?base64\?.*\?=$/.test(text);
  return isPlain ? text : `=?base64?${Buffer.from(text).toString("base64")}?=`;
}

export function buildParameterHeaders(parameters: HeaderParameters, args: unknown): Record<string, string> {
  return Object.fromEntries([...parameters].flatMap(([name, path]) => {
    const value = path.reduce((parent, key) => isObject(parent) ? parent[key] : undefined, args);
    const isPrimitive = ["string", "number", "boolean"].includes(typeof value);
    return isPrimitive ? [[`mcp-param-${name}`, encodeHeaderValue(String(value))]] : [];
  }));
}
