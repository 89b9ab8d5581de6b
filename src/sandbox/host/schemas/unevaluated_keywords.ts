/**
 * Ajv's own `unevaluatedProperties` and `unevaluatedItems` accept some invalid values. Where the evaluated names and
 * indices do not depend on the value, `additionalProperties` and `items` are equivalent. Any other use is refused.
 */
import { assertCondition } from "../../../lib/errors.ts";
import type { JsonObject } from "../../../lib/json/parse.ts";
import {
  collectSubschemas,
  CONJUNCTION_KEYWORDS,
  IN_PLACE_KEYWORDS,
} from "../../../lib/json/schema_references.ts";

/** What a subschema under `not` evaluates never counts. */
const ANNOTATING_KEYWORDS = IN_PLACE_KEYWORDS.filter((keyword) => keyword !== "not");

const listKeys = (schemas: JsonObject[], keyword: string) =>
  new Set(schemas.flatMap((schema) => Object.keys(schema[keyword] ?? {})));
const createPermissiveMap = (keys: Set<string>) => Object.fromEntries([...keys].map((key) => [key, true]));

/** For each keyword: its static equivalent, and the keywords that evaluate part of a value. */
const REWRITES = {
  unevaluatedProperties: {
    replacement: "additionalProperties",
    partial: ["properties", "patternProperties"],
  },
  unevaluatedItems: { replacement: "items", partial: ["prefixItems"] },
};

function createEquivalent(root: JsonObject, schema: JsonObject, keyword: keyof typeof REWRITES): JsonObject {
  const { replacement, partial } = REWRITES[keyword];
  const isExhaustive = (each: JsonObject) => replacement in each || (each !== schema && keyword in each);
  const unconditional = collectSubschemas(root, schema, CONJUNCTION_KEYWORDS);
  if (schema[keyword] === true || unconditional.some(isExhaustive)) return {};
  const reachable = collectSubschemas(root, schema, ANNOTATING_KEYWORDS);
  assertCondition(
    !reachable.some((each) => isExhaustive(each) || (keyword === "unevaluatedItems" && "contains" in each)) &&
      partial.every((name) => listKeys(reachable, name).isSubsetOf(listKeys(unconditional, name))),
    `${keyword} cannot be enforced where it depends on anyOf, oneOf, if, dependentSchemas or contains; ` +
      `use ${replacement} in each alternative`,
  );
  const equivalent: JsonObject = { [replacement]: schema[keyword] };
  for (const name of partial) {
    const keys = listKeys(unconditional, name);
    if (keys.size > 0) {
      equivalent[name] = name === "prefixItems" ? [...keys].map(() => true) : createPermissiveMap(keys);
    }
  }
  return equivalent;
}

/** Returns an equivalent copy of `original` without either keyword, or throws. */
export function rewriteUnevaluatedKeywords(original: JsonObject): JsonObject {
  const root = structuredClone(original);
  // All equivalents are computed before the first change, since each depends on the keywords of other subschemas.
  const changes = collectSubschemas(root).flatMap((schema) =>
    (Object.keys(REWRITES) as (keyof typeof REWRITES)[])
      .filter((keyword) => keyword in schema)
      .map((keyword) => ({ schema, keyword, equivalent: createEquivalent(root, schema, keyword) }))
  );
  for (const { schema, keyword, equivalent } of changes) {
    delete schema[keyword];
    schema.allOf = [...schema.allOf as unknown[] ?? [], equivalent];
  }
  return root;
}
