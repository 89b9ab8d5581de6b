/** Schemas of libraries that implement Standard Schema, such as zod, ArkType and Valibot. */
import { assertCondition, getErrorMessage } from "../../../lib/errors.ts";
import { isObject, type JsonObject } from "../../../lib/json/parse.ts";
import { COMPOSITION_KEYWORDS } from "../../../lib/json/schema_flattening.ts";
import { INVALID_SCHEMA } from "../../../protocol/registration/schema.ts";
import type { StandardJsonSchema } from "../../../sdk/types/plugin_api.ts";
import type { Validator } from "./validation_issues.ts";

/** zod types that no JSON value satisfies without coercion. */
const NON_JSON_TYPES = ["date", "bigint", "map", "set", "symbol", "function", "nan"];

interface ZodConversion {
  zodSchema: { _zod: { def: { type: string; coerce?: boolean } } };
  jsonSchema: JsonObject;
}

/** By default zod has no JSON Schema for `z.coerce.date()` or `z.custom()`, though both accept JSON. */
const ZOD_OPTIONS = {
  unrepresentable: "any",
  override({ zodSchema, jsonSchema }: ZodConversion): void {
    const { type, coerce } = zodSchema._zod.def;
    assertCondition(coerce || !NON_JSON_TYPES.includes(type), `no JSON value is of type ${type}`);
    if (type === "date") Object.assign(jsonSchema, { type: "string", format: "date-time" });
    if (type === "bigint") jsonSchema.type = ["integer", "string"];
    // The meta-schema forbids the empty list that `z.tuple([])` emits.
    if (Array.isArray(jsonSchema.prefixItems) && jsonSchema.prefixItems.length === 0) {
      delete jsonSchema.prefixItems;
    }
  },
};

/** A library's schema object, as opposed to plain JSON Schema. */
function isLibrarySchema(schema: unknown): schema is StandardJsonSchema {
  return (isObject(schema) || typeof schema === "function") && "~standard" in schema;
}

/** Returns the validator of `schema`, if it is a library's schema that has one. */
export function getLibraryValidator(schema: unknown): Validator | undefined {
  if (!isLibrarySchema(schema)) return undefined;
  const standard: { jsonSchema: unknown; validate?: Validator } = schema["~standard"];
  return standard.validate?.bind(standard);
}

/** Returns the JSON Schema of a library's `schema`, and any other value unchanged. `subject` names it in errors. */
export function convertToJsonSchema(
  schema: unknown,
  subject: string,
  side: "input" | "output" = "input",
): unknown {
  if (!isLibrarySchema(schema)) return schema;
  try {
    const standard = schema["~standard"];
    const libraryOptions = "vendor" in standard && standard.vendor === "zod" ? ZOD_OPTIONS : undefined;
    const converted = (standard.jsonSchema as Record<typeof side, typeof standard.jsonSchema.input>)[side]({
      target: "draft-2020-12",
      libraryOptions,
    });
    const isUnconstrained = !["type", ...COMPOSITION_KEYWORDS].some((keyword) => keyword in converted);
    return isUnconstrained ? { type: "object", ...converted } : converted;
  } catch (error) {
    throw new TypeError(INVALID_SCHEMA, {
      cause: `${subject} has no JSON Schema: ${getErrorMessage(error)}`,
    });
  }
}
