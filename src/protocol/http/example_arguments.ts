/** Reads a tool's JSON Schema for `/tool`. The schema comes from a plugin, so it is untrusted. */
import { isObject, type JsonObject } from "../../lib/json/parse.ts";
import { mergeProperties } from "../../lib/json/schema_flattening.ts";
import {
  CONJUNCTION_KEYWORDS,
  getSubschemas,
  resolveReference,
  UNION_KEYWORDS,
} from "../../lib/json/schema_references.ts";

/** Subschemas that one example may visit. References can make a small schema describe a huge value. */
const MAX_EXAMPLE_SCHEMAS = 1000;

interface Parameter {
  name: string;
  schema: JsonObject;
  isRequired: boolean;
}

/** The parameters of all alternatives. One is required if every alternative requires it. */
export function listParameters(root: JsonObject): Parameter[] {
  const { properties, required } = mergeProperties(root);
  return Object.entries(properties).map(([name, schema]) => {
    const target = isObject(schema) && resolveReference(root, schema.$ref);
    return {
      name,
      schema: { ...(isObject(target) && target), ...(isObject(schema) && schema) },
      isRequired: required.includes(name),
    };
  });
}

/** Arguments to start from: each parameter that is required or has a default, in a union's first alternative. */
export function createExampleArguments(root: JsonObject): JsonObject {
  let remainingSchemas = MAX_EXAMPLE_SCHEMAS;

  /** Merges `start` with its references, its intersections and the first alternative of its unions. */
  function mergeSchemas(start: JsonObject): JsonObject {
    const parts = new Set([start]);
    for (const part of parts) {
      if (remainingSchemas-- <= 0) break;
      const alternatives = getSubschemas(root, part, UNION_KEYWORDS).slice(0, 1);
      for (const child of [...getSubschemas(root, part, CONJUNCTION_KEYWORDS), ...alternatives]) {
        parts.add(child);
      }
    }
    return {
      ...Object.assign({}, ...[...parts].reverse()),
      properties: Object.assign({}, ...[...parts].map(({ properties }) => properties)),
      required: [...parts].flatMap(({ required }) => required),
    };
  }

  function createObject({ properties, required }: JsonObject, ancestors: JsonObject[]): JsonObject {
    const requiredNames = new Set(required as unknown[]);
    return Object.fromEntries(
      Object.entries(properties as JsonObject)
        .map(([name, schema]) => [name, isObject(schema) ? schema : {}] as const)
        .filter(([name, schema]) => requiredNames.has(name) || "default" in schema)
        .map(([name, schema]) => [name, createValue(schema, ancestors)]),
    );
  }

  function createValue(declared: JsonObject, ancestors: JsonObject[]): unknown {
    if (remainingSchemas <= 0 || ancestors.includes(declared)) return null;
    const schema = mergeSchemas(declared);
    const getFirst = (list: unknown) => Array.isArray(list) ? list[0] : undefined;
    const declaredValue = [schema.default, schema.const, getFirst(schema.examples), getFirst(schema.enum)]
      .find((value) => value !== undefined);
    if (declaredValue !== undefined) return declaredValue;
    switch (getFirst(schema.type) ?? schema.type) {
      case "object":
        return createObject(schema, [...ancestors, declared]);
      case "array":
        return [];
      case "integer":
      case "number":
        return typeof schema.minimum === "number" ? schema.minimum : 0;
      case "boolean":
        return false;
      case "null":
        return null;
      default:
        return "";
    }
  }

  return createObject(mergeSchemas(root), []);
}
