/** Traversal of a JSON Schema and its local references. Every function terminates on a cyclic schema. */
import { isObject, type JsonObject } from "./parse.ts";

/** Keywords whose value maps names to subschemas. */
const MAP_KEYWORDS = [
  "$defs",
  "definitions",
  "properties",
  "patternProperties",
  "dependentSchemas",
  "dependencies",
];
/** Applicators whose subschemas all apply to the same value as their parent. */
export const CONJUNCTION_KEYWORDS = ["$ref", "allOf"];
export const UNION_KEYWORDS = ["anyOf", "oneOf"];
/** Applicators that apply to the same value as their parent, and not to one of its children. */
export const IN_PLACE_KEYWORDS = [
  ...CONJUNCTION_KEYWORDS,
  ...UNION_KEYWORDS,
  ...["not", "if", "then", "else", "dependentSchemas", "dependencies"],
];
const SUBSCHEMA_KEYWORDS = [
  ...new Set([...IN_PLACE_KEYWORDS, ...MAP_KEYWORDS]),
  ...["items", "prefixItems", "contains", "additionalProperties", "propertyNames", "contentSchema"],
  ...["unevaluatedItems", "unevaluatedProperties"],
].filter((keyword) => keyword !== "$ref");

/** Splits a JSON Pointer into its unescaped segments. */
export function parsePointer(pointer: string): string[] {
  return pointer.split("/").slice(1).map((segment) => segment.replaceAll("~1", "/").replaceAll("~0", "~"));
}

/** Returns the value in `root` that `reference` (`#` or `#/pointer`) names, or `undefined`. */
export function resolveReference(root: JsonObject, reference: unknown): unknown {
  if (typeof reference !== "string" || !/^#(\/|$)/.test(reference)) return undefined;
  let segments: string[];
  try {
    segments = parsePointer(decodeURIComponent(reference));
  } catch {
    return undefined;
  }
  return segments.reduce<unknown>(
    (parent, key) =>
      typeof parent === "object" && parent !== null && Object.hasOwn(parent, key)
        ? (parent as JsonObject)[key]
        : undefined,
    root,
  );
}

/** Returns the object subschemas directly under the `keywords` of `schema`. `$ref` yields its target. */
export function getSubschemas(root: JsonObject, schema: JsonObject, keywords: string[]): JsonObject[] {
  return keywords.flatMap((keyword) => {
    const value = schema[keyword];
    if (keyword === "$ref") return resolveReference(root, value);
    return MAP_KEYWORDS.includes(keyword) && isObject(value) ? Object.values(value) : value;
  }).filter(isObject);
}

/** Returns `start` and every subschema reachable from it through `keywords`, each once. */
export function collectSubschemas(
  root: JsonObject,
  start = root,
  keywords = SUBSCHEMA_KEYWORDS,
): JsonObject[] {
  const visited = new Set([start]);
  for (const schema of visited) {
    for (const child of getSubschemas(root, schema, keywords)) visited.add(child);
  }
  return [...visited];
}

/**
 * Returns a copy of `root` whose top-level keywords can change without changing the target of any reference:
 * references to anything but a definition point into a copy of the root under `$defs`.
 */
export function detachRootReferences(root: JsonObject): JsonObject {
  const copy = structuredClone(root);
  const referrers = collectSubschemas(copy).filter(({ $ref }) =>
    typeof $ref === "string" && /^#(?!\/(\$defs|%24defs|definitions)\/)/.test($ref)
  );
  if (referrers.length === 0) return copy;
  const definitions = isObject(copy.$defs) ? copy.$defs : {};
  let name = "input";
  while (Object.hasOwn(definitions, name)) name += "_";
  for (const referrer of referrers) referrer.$ref = `#/$defs/${name}${String(referrer.$ref).slice(1)}`;
  const { $defs: _defs, definitions: _definitions, $schema: _dialect, $id: _id, ...body } = copy;
  return { ...copy, $defs: { ...definitions, [name]: structuredClone(body) } };
}
