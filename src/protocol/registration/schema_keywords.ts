/**
 * The valid values of each JSON Schema 2020-12 keyword. Compiling the official meta-schema with Ajv would add tens of
 * milliseconds to every start of the gateway and of each sandbox; a property test checks that the two agree.
 */
import { isObject } from "../../lib/json/parse.ts";

type Rule = (value: unknown) => boolean;

const TYPES: unknown[] = ["array", "boolean", "integer", "null", "number", "object", "string"];

const isString: Rule = (value) => typeof value === "string";
const isBoolean: Rule = (value) => typeof value === "boolean";
const isNumber: Rule = (value) => typeof value === "number";
const isCount: Rule = (value) => Number.isInteger(value) && (value as number) >= 0;
const isTypeName: Rule = (value) => TYPES.includes(value);
const createPatternRule = (pattern: RegExp): Rule => (value) =>
  typeof value === "string" && pattern.test(value);
const createUnionRule = (a: Rule, b: Rule): Rule => (value) => a(value) || b(value);
const createMapRule = (rule: Rule): Rule => (value) => isObject(value) && Object.values(value).every(rule);
/** Accepts an array of distinct items. */
const createSetRule = (rule: Rule, minLength: number): Rule => (value) =>
  Array.isArray(value) && value.length >= minLength && value.every(rule) &&
  new Set(value).size === value.length;

const isSchema: Rule = (value) =>
  isBoolean(value) || (isObject(value) && findInvalidKeyword(value) === undefined);
const isSchemaList: Rule = (value) => Array.isArray(value) && value.length > 0 && value.every(isSchema);
const isNameList = createSetRule(isString, 0);

const KEYWORDS: [keywords: string, rule: Rule][] = [
  ["items contains additionalProperties propertyNames if then else not", isSchema],
  ["unevaluatedItems unevaluatedProperties contentSchema", isSchema],
  ["prefixItems allOf anyOf oneOf", isSchemaList],
  ["$defs definitions properties patternProperties dependentSchemas", createMapRule(isSchema)],
  ["dependencies", createMapRule(createUnionRule(isSchema, isNameList))],
  ["dependentRequired", createMapRule(isNameList)],
  ["required", isNameList],
  ["type", createUnionRule(isTypeName, createSetRule(isTypeName, 1))],
  ["enum examples", Array.isArray],
  ["multipleOf", (value) => typeof value === "number" && value > 0],
  ["maximum exclusiveMaximum minimum exclusiveMinimum", isNumber],
  ["maxLength minLength maxItems minItems maxContains minContains maxProperties minProperties", isCount],
  ["uniqueItems deprecated readOnly writeOnly", isBoolean],
  ["$schema $comment title description pattern format contentEncoding contentMediaType", isString],
  ["$id", createPatternRule(/^[^#]*#?$/)],
  ["$anchor $dynamicAnchor $recursiveAnchor", createPatternRule(/^[A-Za-z_][-A-Za-z0-9._]*$/)],
  ["$vocabulary", createMapRule(isBoolean)],
];
const RULES = new Map(
  KEYWORDS.flatMap(([keywords, rule]) => keywords.split(" ").map((each) => [each, rule])),
);

/** Returns the first keyword of `candidate`, which must be JSON, that has an invalid value. */
export function findInvalidKeyword(candidate: Record<string, unknown>): string | undefined {
  return Object.keys(candidate).find((keyword) => RULES.get(keyword)?.(candidate[keyword]) === false);
}
