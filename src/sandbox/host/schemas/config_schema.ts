/** Checks a plugin's config against its `configSchema` export. No error quotes a value, which may be a secret. */
import { assertCondition, getErrorMessage } from "../../../lib/errors.ts";
import { suggestKey } from "../../../lib/json/known_keys.ts";
import { isObject, type JsonObject } from "../../../lib/json/parse.ts";
import { groupProperties, mergeProperties } from "../../../lib/json/schema_flattening.ts";
import { collectSubschemas, getSubschemas, IN_PLACE_KEYWORDS } from "../../../lib/json/schema_references.ts";
import { normalizeName } from "../../../lib/text/suggest.ts";
import { parseObjectSchema } from "../../../protocol/registration/schema.ts";
import { compileSchema } from "./compile_schema.ts";
import { convertToJsonSchema, getLibraryValidator } from "./library_schema.ts";
import {
  expandUnionIssues,
  formatIssues,
  type Issue,
  type ValidationResult,
  type Validator,
} from "./validation_issues.ts";

const SUBJECT = "configSchema";
/** A message that shares this many consecutive characters with a config value is withheld. */
const MIN_QUOTE_LENGTH = 4;

/** An object schema that lists `properties` is closed unless it says otherwise, since zod would strip other keys. */
function findUnknownKeys(root: JsonObject, schemas: JsonObject[], value: unknown, path: string[]): Issue[] {
  if (typeof value !== "object" || value === null) return [];
  const applicable = schemas.flatMap((schema) => collectSubschemas(root, schema, IN_PLACE_KEYWORDS));
  const getChildren = (...keywords: string[]) =>
    applicable.flatMap((each) => getSubschemas(root, each, keywords));
  const properties = groupProperties(applicable);
  const isClosed = !Array.isArray(value) && applicable.some((each) => "properties" in each) &&
    !applicable.some((each) =>
      each.additionalProperties || each.patternProperties || each.unevaluatedProperties
    );
  return Object.entries(value).flatMap(([key, child]) => {
    if (isClosed && !properties.has(key)) {
      return { path: [...path, key], message: `unknown key; ${suggestKey(key, [...properties.keys()])}` };
    }
    const childSchemas = Array.isArray(value)
      ? getChildren("items", "prefixItems")
      : properties.get(key)?.filter(isObject) ?? getChildren("additionalProperties", "patternProperties");
    return findUnknownKeys(root, childSchemas, child, [...path, key]);
  });
}

/** Whether `message` contains a scalar of `value`, or part of one, in any letter case. */
function containsValue(message: string, value: unknown): boolean {
  if (typeof value === "object" && value !== null) {
    return Object.values(value).some((child) => containsValue(message, child));
  }
  const text = String(value).toLowerCase();
  if (text.length < MIN_QUOTE_LENGTH) {
    return text !== "" && new RegExp(`(?<!\\w)${RegExp.escape(text)}(?!\\w)`, "i").test(message);
  }
  for (let index = 0; index + MIN_QUOTE_LENGTH <= message.length; index++) {
    if (text.includes(message.slice(index, index + MIN_QUOTE_LENGTH).toLowerCase())) return true;
  }
  return false;
}

/** A library's message, or an author's own, may quote the input. zod's `expected` and `values` are the schema's. */
function redactIssue(
  issue: Issue & { code?: unknown; expected?: unknown; values?: unknown },
  config: unknown,
): Issue {
  const { path, code, expected, values, message } = issue;
  if (code === "invalid_type") return { path, message: `must be ${expected}` };
  if (code === "invalid_value") return { path, message: `must be one of ${JSON.stringify(values)}` };
  return { path, message: containsValue(message, config) ? `does not match ${SUBJECT}` : message };
}

async function runLibraryValidator(validate: Validator, config: unknown): Promise<ValidationResult> {
  const { value, issues }: ValidationResult = await Promise.try(validate, config)
    .catch((error) => ({ issues: [{ message: getErrorMessage(error) }] }));
  return { value, issues: issues && expandUnionIssues(issues).map((issue) => redactIssue(issue, config)) };
}

function assertNoIssues(issues: readonly Issue[] | undefined): void {
  if (issues) throw new TypeError(`Invalid plugin config. ${formatIssues(issues, ["config"])}`);
}

/** Returns the JSON Schema of a library's `schema`, which a valid Standard Schema need not have. */
function findJsonSchema(schema: unknown): JsonObject | undefined {
  try {
    return convertToJsonSchema(schema, SUBJECT) as JsonObject;
  } catch {
    return undefined;
  }
}

/** Returns the config for the `install` of `module`, with a library's defaults and transforms applied, or throws. */
export async function parseConfig(
  module: { configSchema?: unknown },
  config: JsonObject,
): Promise<JsonObject> {
  const { configSchema } = module;
  if (configSchema === undefined) {
    const misspelled = Object.keys(module).find((name) =>
      name !== SUBJECT && normalizeName(name) === normalizeName(SUBJECT)
    );
    assertCondition(!misspelled, `Unknown export "${misspelled}"; did you mean "${SUBJECT}"?`);
    return config;
  }
  const libraryValidator = getLibraryValidator(configSchema);
  const schema = libraryValidator
    ? findJsonSchema(configSchema)
    : parseObjectSchema(convertToJsonSchema(configSchema, SUBJECT), SUBJECT);
  // `plugins install`, `check` and `dev` set `enabled: true` for every plugin, whether it reads the key or not.
  const { enabled, ...otherKeys } = config;
  const isEnabledImplicit = enabled === true && schema && !("enabled" in mergeProperties(schema).properties);
  const checked = isEnabledImplicit ? otherKeys : config;
  const unknownKeys = schema ? findUnknownKeys(schema, [schema], checked, []) : [];
  if (unknownKeys.length > 0) assertNoIssues(unknownKeys);
  const { value, issues } = libraryValidator
    ? await runLibraryValidator(libraryValidator, checked)
    : await compileSchema(schema!, SUBJECT)(checked);
  assertNoIssues(issues);
  return (isEnabledImplicit && isObject(value) && value.constructor === Object
    ? { ...value, enabled }
    : value) as JsonObject;
}
