/** Adapts a tool's schema to what providers accept. Arguments are still validated against the original. */
import type { JsonObject } from "../../lib/json/parse.ts";
import { flattenSchema } from "../../lib/json/schema_flattening.ts";
import { collectSubschemas } from "../../lib/json/schema_references.ts";

function adaptSubschema(schema: JsonObject): void {
  // Gemini rejects `$schema`.
  delete schema.$schema;
  // OpenAI rejects `propertyNames`, and its SDK throws on some values of it.
  delete schema.propertyNames;
  // OpenAI rejects an array without `items`.
  if ([schema.type].flat().includes("array")) schema.items ??= {};
}

export function toWireSchema(original: JsonObject): JsonObject {
  const schema = structuredClone(original);
  collectSubschemas(schema).forEach(adaptSubschema);
  // OpenAI rejects an object without `properties`, and Anthropic a root of any other type.
  return flattenSchema({ ...schema, type: "object", properties: schema.properties ?? {} });
}

/** `toWireSchema`, computed once for each schema object. A registered tool keeps its object until a reload. */
export function createWireSchemaCache(): typeof toWireSchema {
  const wireSchemas = new WeakMap<JsonObject, JsonObject>();
  return (original) => wireSchemas.getOrInsertComputed(original, toWireSchema);
}
