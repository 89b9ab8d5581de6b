/** The zod schemas that config keys are built from. Their messages never quote a value: it may be a secret. */
import * as z from "zod";
import { isObject } from "../../lib/json/parse.ts";
import { createStrictObject, formatSchemaIssue } from "../../lib/json/zod_issue.ts";
import { toSnakeCase } from "../../lib/text/case.ts";
import { SECRET_KEY_VARIABLE } from "../../protocol/secret_key.ts";
import {
  interpolateVariables,
  type Interpolation,
  InterpolationError,
  isSecretName,
} from "./interpolation.ts";

/** Keys and list indexes from the top of the document. */
export type KeyPath = readonly (string | number)[];

/** An error in the config. `readDocument` turns `keyPath` into a line. */
export class ConfigError extends Error {
  constructor(readonly keyPath: KeyPath, message: string) {
    super(message);
  }
}

/** Throws a `ConfigError` whose message is the dotted `keyPath` followed by `predicate`. */
export function throwConfigError(keyPath: KeyPath, predicate: string): never {
  throw new ConfigError(keyPath, `${keyPath.join(".")} ${predicate}`);
}

/** Parses the value at `keyPath`, or throws a `ConfigError`. */
export function parseValue<T>(schema: z.ZodType<T>, value: unknown, keyPath: KeyPath = []): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const { path, message } = formatSchemaIssue(result.error, "the config", keyPath);
  throw new ConfigError(path as KeyPath, message);
}

/** Fails the transform that `context` belongs to. `path` is relative to its value. */
export function addIssue(context: z.RefinementCtx, message: string, path: KeyPath = []): never {
  context.addIssue({ code: "custom", message, path: [...path] });
  return z.NEVER;
}

function readVariable(name: string): string | undefined {
  if (name !== SECRET_KEY_VARIABLE) return Deno.env.get(name);
  throw new InterpolationError(`cannot use $${name}, which decrypts the stored credentials`);
}

/** Expands the variables in `template`, and reports a failure as an issue. */
export function expandVariables(
  template: string,
  context: z.RefinementCtx,
  path: KeyPath = [],
): Interpolation {
  try {
    return interpolateVariables(template, readVariable);
  } catch (error) {
    if (!(error instanceof InterpolationError)) throw error;
    addIssue(context, error.message, path);
    return { value: "", variables: {}, hasEmptyExpression: false };
  }
}

export const stringSchema = z.string({
  error: ({ input }) =>
    input === undefined
      ? "is required"
      : `must be text${typeof input === "object" ? "" : "; put it in quotes"}`,
}).regex(/\S/, "must not be empty");

export const interpolatedSchema = stringSchema.transform((template, context) => {
  const result = expandVariables(template, context);
  return result.value.trim()
    ? { ...result, template }
    : addIssue(context, "is empty once its variables are expanded");
});

/** Text that is shown in listings, logs or command lines, or is sent to the model. */
export const displayedSchema = interpolatedSchema.superRefine(({ variables }, context) => {
  const name = Object.keys(variables).find(isSecretName);
  if (name) {
    addIssue(
      context,
      `is not kept secret, so it cannot come from $${name}; if that is no secret, rename the variable`,
    );
  }
});

export const textSchema = displayedSchema.transform(({ value }) => value);

/** Text that is never shown. A part that is empty or was meant as a variable would make it guessable. */
export const secretSchema = interpolatedSchema.transform(
  ({ value, template, hasEmptyExpression }, context) => {
    if (hasEmptyExpression) {
      return addIssue(context, "is a secret, and a variable in it is empty; set the variable");
    }
    const bareNames = value === template ? template.match(/(?<=(?<!\$)\$)[A-Za-z_]\w*/g) : undefined;
    if (!bareNames?.some((name) => Deno.env.has(name))) return value;
    return addIssue(context, "has $NAME inside other text, where it is not expanded; write ${NAME}");
  },
);

/** A name that identifies something in listings and messages, so it is never expanded. */
export const identifierSchema = stringSchema.refine(
  (name) => !name.includes("$"),
  `is shown to users, so it cannot come from a variable; write the name itself, with no "$"`,
);

export const booleanSchema = z.preprocess(
  (raw, context) => typeof raw === "object" ? raw : expandVariables(String(raw), context).value,
  z.stringbool({
    truthy: ["true", "yes", "on", "1"],
    falsy: ["false", "no", "off", "0"],
    error: "must be true or false",
  }),
);

export function createNumberSchema(
  min: number,
  max: number,
  kind: "whole number" | "number" = "whole number",
) {
  const error = `must be a ${kind} from ${min} to ${max}`;
  return z.preprocess((raw, context) => {
    const value = typeof raw === "string" ? expandVariables(raw, context).value : raw;
    return typeof value === "string" && /^\d+(\.\d+)?$/.test(value) ? Number(value) : value;
  }, (kind === "number" ? z.number(error) : z.int(error)).min(min, error).max(max, error));
}

/** Text that `parse` converts. A falsy result is reported as "must be `expected`". */
export function createParsedSchema<T>(
  expected: string,
  parse: (text: string) => T | undefined | false,
  input: z.ZodType<string> = textSchema,
) {
  return input.transform((value, context) => parse(value) || addIssue(context, `must be ${expected}`));
}

export function createEnumSchema<const T extends string>(...choices: T[]) {
  return textSchema.pipe(z.enum(choices, `must be one of ${choices.join(", ")}`));
}

export function createListSchema<T>(item: z.ZodType<T>) {
  const requiredItemSchema = z.preprocess((value, context) => value ?? addIssue(context, "is empty"), item);
  return z.array(requiredItemSchema, `must be a list: [a, b], or lines that start with "- "`).prefault([]);
}

const NOT_A_MAPPING = `must be a mapping of "key: value" lines`;
export const mappingSchema = z.custom<Record<string, unknown>>(isObject, NOT_A_MAPPING).prefault({});

/** A mapping with these fields, whose keys are snake_case in the file. A key with no value counts as absent. */
export function createSectionSchema<Shape extends Record<string, z.ZodType>>(shape: Shape) {
  const fields = Object.keys(shape).map((field) => [field, toSnakeCase(field)] as const);
  const fileShape = Object.fromEntries(fields.map(([field, key]) => [key, shape[field]!]));
  return z.preprocess(
    (raw = {}) =>
      isObject(raw)
        ? { ...raw, ...Object.fromEntries(fields.map(([, key]) => [key, raw[key] ?? undefined])) }
        : raw,
    createStrictObject(fileShape, NOT_A_MAPPING),
  ).transform((values) =>
    Object.fromEntries(fields.map(([field, key]) => [field, values[key]])) as z.output<z.ZodObject<Shape>>
  );
}
