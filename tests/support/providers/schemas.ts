/** A property name that every mock rejects, and that no adaptation of a schema can remove. */
const UNSUPPORTED_PROPERTY = "not supported";

export const hasUnsupportedProperty = (schema) => UNSUPPORTED_PROPERTY in (schema.properties ?? {});

export const hasTopLevelComposition = (schema) => ["anyOf", "oneOf", "allOf"].some((key) => key in schema);

const hasArrayWithoutItems = (schema) =>
  typeof schema === "object" && schema !== null &&
  ((schema.type === "array" && !schema.items) || Object.values(schema).some(hasArrayWithoutItems));

/** OpenAI's rules for a function's parameters. */
export function findFunctionRefusal(functions) {
  const rejected = functions.find(({ parameters }) =>
    parameters.type !== "object" || !parameters.properties ||
    [hasTopLevelComposition, hasArrayWithoutItems, hasUnsupportedProperty].some((test) => test(parameters))
  );
  return rejected && `Invalid schema for function '${rejected.name}'.`;
}
