/** Presents a union, an intersection or a reference as one object schema, for consumers that read only `properties`. */
import { isObject, type JsonObject } from "./parse.ts";
import {
  collectSubschemas,
  CONJUNCTION_KEYWORDS,
  detachRootReferences,
  getSubschemas,
  UNION_KEYWORDS,
} from "./schema_references.ts";

export const COMPOSITION_KEYWORDS = [...CONJUNCTION_KEYWORDS, ...UNION_KEYWORDS];
/** Anthropic refuses the combinators at the top level of a tool's schema, and OpenAI `enum` and `not` too. */
const REFUSED_TOP_LEVEL_KEYWORDS = [...COMPOSITION_KEYWORDS, "enum", "not"];

/** Returns the subschemas that `schemas` declare for each property name. */
export function groupProperties(schemas: JsonObject[]): Map<string, unknown[]> {
  const entries = schemas.flatMap(({ properties }) => isObject(properties) ? Object.entries(properties) : []);
  const groups = Map.groupBy(entries, ([name]) => name);
  return new Map([...groups].map(([name, group]) => [name, group.map(([, schema]) => schema)]));
}

/** Returns the properties that every alternative of `root` requires. */
function getRequiredNames(root: JsonObject): Set<string> {
  const cache = new Map<JsonObject, Set<string>>();
  function visitSchema(schema: JsonObject): Set<string> {
    const cached = cache.get(schema);
    if (cached) return cached;
    const names = new Set<string>(Array.isArray(schema.required) ? schema.required : []);
    cache.set(schema, names);
    const inherited = getSubschemas(root, schema, CONJUNCTION_KEYWORDS).map(visitSchema);
    for (const keyword of UNION_KEYWORDS) {
      const alternatives = getSubschemas(root, schema, [keyword]).map(visitSchema);
      if (alternatives.length > 0) inherited.push(alternatives.reduce((a, b) => a.intersection(b)));
    }
    for (const group of new Set(inherited)) for (const name of group) names.add(name);
    return names;
  }
  return visitSchema(root);
}

/** Returns the properties of all alternatives of `root`, and the names that all of them require. */
export function mergeProperties(root: JsonObject): { properties: JsonObject; required: string[] } {
  const groups = groupProperties(collectSubschemas(root, root, COMPOSITION_KEYWORDS));
  const entries = [...groups].map(([name, schemas]) => {
    const distinct = [...new Map(schemas.map((schema) => [JSON.stringify(schema), schema])).values()];
    return [name, distinct.length === 1 ? distinct[0] : { anyOf: distinct }];
  });
  return { properties: Object.fromEntries(entries), required: [...getRequiredNames(root)] };
}

/** Returns `schema` without the top-level keywords that model providers refuse. Its description states them. */
export function flattenSchema(schema: JsonObject): JsonObject {
  const keywords = REFUSED_TOP_LEVEL_KEYWORDS.filter((keyword) => keyword in schema);
  if (keywords.length === 0) return schema;
  const flattened = detachRootReferences(schema);
  const constraints = JSON.stringify(Object.fromEntries(keywords.map((key) => [key, flattened[key]])));
  Object.assign(flattened, mergeProperties(flattened));
  for (const keyword of keywords) delete flattened[keyword];
  flattened.description = `${schema.description ?? ""}\nThe arguments must also match ${constraints}`.trim();
  return flattened;
}
