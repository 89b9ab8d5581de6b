import { Ajv2020, type ErrorObject, type KeywordDefinition } from "ajv/dist/2020.js";
import { getErrorMessage } from "../../../lib/errors.ts";
import type { JsonObject } from "../../../lib/json/parse.ts";
import { parsePointer } from "../../../lib/json/schema_references.ts";
import { INVALID_SCHEMA } from "../../../protocol/registration/schema.ts";
import { compilePattern } from "./compile_pattern.ts";
import { rewriteUnevaluatedKeywords } from "./unevaluated_keywords.ts";
import type { Issue, Validator } from "./validation_issues.ts";

const OPTIONS = {
  strict: false,
  validateFormats: false,
  ownProperties: true,
  logger: false,
  // `parseObjectSchema` has validated the schema.
  meta: false,
  validateSchema: false,
  // Ajv reads the `code` of the engine only when it generates standalone modules.
  code: { regExp: Object.assign((pattern: string) => compilePattern(pattern), { code: "compilePattern" }) },
} as const;

/** Ajv's own `multipleOf` requires an exact binary quotient, so it rejects 19.99 as a multiple of 0.01. */
const MULTIPLE_OF: KeywordDefinition = {
  keyword: "multipleOf",
  type: "number",
  errors: false,
  error: { message: ({ schema }) => `must be multiple of ${schema}` },
  validate(divisor: number, value: number) {
    if (Number.isInteger(divisor)) return value % divisor === 0;
    const quotient = value / divisor;
    // Each operand and the division contribute a relative error of at most EPSILON / 2.
    return Math.abs(quotient - Math.round(quotient)) <= 2 * Number.EPSILON * Math.abs(quotient);
  },
};

/** Ajv's messages quote the schema and property names, never a value. */
function convertError({ instancePath, keyword, params, message }: ErrorObject): Issue {
  const path = parsePointer(instancePath);
  switch (keyword) {
    case "required":
      return { path: [...path, params.missingProperty], message: "is required" };
    case "additionalProperties":
      return { path: [...path, params.additionalProperty], message: "is not an allowed property" };
    case "enum":
      return { path, message: `must be one of ${JSON.stringify(params.allowedValues)}` };
    case "const":
      return { path, message: `must be ${JSON.stringify(params.allowedValue)}` };
    default:
      return { path, message: message ?? `must satisfy ${keyword}` };
  }
}

/**
 * Compiles a schema that `parseObjectSchema` returned. Only a sandbox does, since a pattern can take any time.
 * `subject` names the schema's owner in errors.
 */
export function compileSchema(schema: JsonObject, subject: string): Validator {
  try {
    // An instance for each schema, so that two with the same `$id` do not conflict.
    const ajv = new Ajv2020(OPTIONS).removeKeyword("multipleOf").addKeyword(MULTIPLE_OF);
    const validate = ajv.compile(rewriteUnevaluatedKeywords(schema));
    return (value) => validate(value) ? { value } : { issues: validate.errors!.map(convertError) };
  } catch (error) {
    throw new TypeError(INVALID_SCHEMA, { cause: `${subject}: ${getErrorMessage(error)}` });
  }
}
