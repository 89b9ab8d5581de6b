/** Tools' input schemas: JSON Schema 2020-12 that describes an object, with local references only. */
import { assertCondition, type AssertRule, createRuleAssertion } from "../../lib/errors.ts";
import { exceedsMaxDepth, isObject, type JsonObject } from "../../lib/json/parse.ts";
import { COMPOSITION_KEYWORDS, groupProperties } from "../../lib/json/schema_flattening.ts";
import {
  collectSubschemas,
  detachRootReferences,
  getSubschemas,
  IN_PLACE_KEYWORDS,
  resolveReference,
} from "../../lib/json/schema_references.ts";
import { isWithinByteLimit, truncateCodePoints } from "../../lib/text/length.ts";
import { KIB } from "../../lib/units.ts";
import { findInvalidKeyword } from "./schema_keywords.ts";

export const INVALID_SCHEMA = "Invalid plugin object schema";
const MAX_SCHEMA_BYTES = 64 * KIB;
const MAX_SERVER_SCHEMA_BYTES = 256 * KIB;
const MAX_SCHEMA_DEPTH = 64;
const RESERVED_ARGUMENTS = ["runtime", "config"];
/** `$async` would make Ajv's validator return a promise, which is truthy. */
const UNSUPPORTED_KEYWORDS = ["$dynamicRef", "$recursiveRef", "$async"];

/** Ajv never checks a property named `__proto__`. */
function hasProtoKey(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  return Object.hasOwn(value, "__proto__") || Object.values(value).some(hasProtoKey);
}

/** Whether subschemas that apply to one value form a cycle, or a chain longer than `MAX_SCHEMA_DEPTH`. */
function hasUnboundedChain(root: JsonObject, subschemas: JsonObject[]): boolean {
  const heights = new Map<JsonObject, number>();
  function measureHeight(schema: JsonObject, depth: number): number {
    if (depth > MAX_SCHEMA_DEPTH) return Infinity;
    if (!heights.has(schema)) {
      // A visit before the real height is stored is a cycle.
      heights.set(schema, Infinity);
      const children = getSubschemas(root, schema, IN_PLACE_KEYWORDS);
      heights.set(
        schema,
        1 + children.reduce((max, child) => Math.max(max, measureHeight(child, depth + 1)), 0),
      );
    }
    return heights.get(schema)!;
  }
  return subschemas.some((schema) => measureHeight(schema, 0) > MAX_SCHEMA_DEPTH);
}

function findReferenceError(root: JsonObject, subschemas: JsonObject[]): string | undefined {
  const references = subschemas.filter((schema) => "$ref" in schema).map(({ $ref }) => $ref);
  if (references.length === 0) return undefined;
  // A nested `$id` would change the document in which a reference is resolved.
  if (subschemas.some((schema) => schema !== root && "$id" in schema)) {
    return "a schema with $ref may have $id only at its top level";
  }
  const targets = new Set<unknown>([...subschemas, true, false]);
  for (const reference of references) {
    if (targets.has(resolveReference(root, reference))) continue;
    const text = truncateCodePoints(JSON.stringify(reference), 128);
    return `$ref ${text} must be a pointer to a subschema of this schema, such as "#/$defs/name"`;
  }
  if (hasUnboundedChain(root, subschemas)) {
    return `$ref forms a cycle, or a chain of over ${MAX_SCHEMA_DEPTH} schemas, with no property or item in it`;
  }
}

/** Returns a validated copy of `schema`, with `"type": "object"`. `subject` names its owner in errors. */
export function parseObjectSchema(schema: unknown, subject: string): JsonObject {
  const assertRule: AssertRule = createRuleAssertion(INVALID_SCHEMA, subject);
  const typeRule = 'it needs "type": "object"';
  assertRule(isObject(schema), typeRule);
  assertRule(!exceedsMaxDepth(schema, MAX_SCHEMA_DEPTH), `it nests over ${MAX_SCHEMA_DEPTH} deep`);
  const json = JSON.stringify(schema);
  assertRule(isWithinByteLimit(json, MAX_SCHEMA_BYTES), `it exceeds ${MAX_SCHEMA_BYTES / KIB} KiB`);
  const copy: JsonObject = JSON.parse(json);
  assertRule(!hasProtoKey(copy), "__proto__ is not allowed");
  const invalidKeyword = findInvalidKeyword(copy);
  assertRule(!invalidKeyword, `the value of "${invalidKeyword}" is not valid JSON Schema 2020-12`);
  const subschemas = collectSubschemas(copy);
  const unsupportedKeyword = UNSUPPORTED_KEYWORDS.find((keyword) =>
    subschemas.some((each) => keyword in each)
  );
  assertRule(!unsupportedKeyword, `${unsupportedKeyword} is not allowed`);
  const referenceError = findReferenceError(copy, subschemas);
  assertRule(!referenceError, referenceError);
  if (copy.type === "object") return copy;
  const alternatives = collectSubschemas(copy, copy, COMPOSITION_KEYWORDS);
  assertRule(copy.type === undefined && alternatives.some(({ type }) => type === "object"), typeRule);
  // MCP and model providers require the type at the top level. The limits apply to the result too.
  return parseObjectSchema({ type: "object", ...detachRootReferences(copy) }, subject);
}

/**
 * An MCP server validates its own arguments, in any dialect. This checks only what clients and model providers need
 * of every tool in a list, and what bounds the gateway's traversal.
 */
export function parseServerSchema(schema: unknown = {}): JsonObject {
  assertCondition(
    isObject(schema) && (schema.type ?? "object") === "object",
    'its inputSchema must have "type": "object"',
  );
  assertCondition(
    !exceedsMaxDepth(schema, MAX_SCHEMA_DEPTH),
    `its inputSchema nests over ${MAX_SCHEMA_DEPTH} deep`,
  );
  assertCondition(
    isWithinByteLimit(JSON.stringify(schema), MAX_SERVER_SCHEMA_BYTES),
    `its inputSchema exceeds ${MAX_SERVER_SCHEMA_BYTES / KIB} KiB`,
  );
  const { properties = {}, required = [] } = schema;
  assertCondition(
    isObject(properties) &&
      Object.values(properties).every((rule) => isObject(rule) || typeof rule === "boolean"),
    'the "properties" of its inputSchema must map names to schemas',
  );
  assertCondition(
    Array.isArray(required) && required.every((name) => typeof name === "string"),
    'the "required" of its inputSchema must be a list of names',
  );
  assertCondition(
    !hasUnboundedChain(schema, collectSubschemas(schema)),
    "a $ref in its inputSchema forms a cycle with no property or item in it",
  );
  return { ...schema, type: "object" };
}

/** Checks a schema without compiling it, so no pattern of a plugin's runs here. */
export function parseToolSchema(schema: unknown, toolName: string): JsonObject {
  const parsed = parseObjectSchema(schema, `tool "${toolName}"`);
  const properties = groupProperties(collectSubschemas(parsed, parsed, COMPOSITION_KEYWORDS));
  const reserved = RESERVED_ARGUMENTS.find((name) => properties.has(name));
  assertCondition(
    !reserved,
    INVALID_SCHEMA,
    `tool "${toolName}": the argument name "${reserved}" is reserved`,
  );
  return parsed;
}
