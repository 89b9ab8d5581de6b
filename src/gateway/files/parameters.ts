/** The file tools' parameters. One zod schema provides the JSON Schema, the validation and the type. */
import * as z from "zod";
import type { JsonObject } from "../../lib/json/parse.ts";
import { formatSchemaIssue } from "../../lib/json/zod_issue.ts";
import { isWithinByteLimit, isWithinLength, truncateCodePoints } from "../../lib/text/length.ts";
import { KIB } from "../../lib/units.ts";
import { MAX_INPUT_BYTES } from "../../protocol/limits.ts";
import { PublicError } from "../../sdk/errors.ts";
import { canonicalizePath, parsePath } from "./paths.ts";

/** Keeps matching cheap: `includes` is linear only for needles of up to 250 UTF-16 units. */
const MAX_PATTERN_LENGTH = 120;

export const STRING = z.string({
  error: ({ input }) => input === undefined ? "is required" : "must be a string",
});
export const NON_EMPTY_STRING = STRING.min(1, "must not be empty");
export const BOOLEAN = z.boolean("must be true or false");
export const PATTERN = NON_EMPTY_STRING
  .refine(
    (text) => isWithinLength(text, MAX_PATTERN_LENGTH),
    `may have at most ${MAX_PATTERN_LENGTH} characters`,
  )
  .meta({ maxLength: MAX_PATTERN_LENGTH });
/** A parameter of this type must be named `path` or `*_path`, so that middleware sees its canonical form. */
export const PATH = STRING.overwrite(canonicalizePath);
const PATH_PARAMETER_NAME = /(?:^|_)path$/;

export function createIntegerSchema(minimum: number) {
  const message = `must be an integer from ${minimum} up`;
  // `z.int` would add a `maximum` to the published schema.
  return z.number(message).min(minimum, message).refine(Number.isInteger, message).meta({ type: "integer" });
}

export function toInputSchema(parameters: z.ZodObject): JsonObject {
  const { type, properties, required = [], additionalProperties } = z.toJSONSchema(parameters, {
    io: "input",
  });
  return { type, properties, required, additionalProperties };
}

/** Applies defaults, also for the `null` that some models send. Throws a `PublicError` for invalid `args`. */
export function parseArguments(parameters: z.ZodObject, args: JsonObject): JsonObject {
  if (!isWithinByteLimit(JSON.stringify(args), MAX_INPUT_BYTES)) {
    throw new PublicError(`A tool's arguments may be at most ${MAX_INPUT_BYTES / KIB} KiB.`);
  }
  const entries = Object.entries(args).map(([name, value]) => [name, value ?? undefined]);
  const { data, error } = parameters.safeParse(Object.fromEntries(entries));
  if (!error) return data;
  const unknownKey = error.issues.find((issue) => issue.code === "unrecognized_keys")?.keys[0];
  throw new PublicError(
    unknownKey === undefined
      ? `${formatSchemaIssue(error, "arguments").message}.`
      : `Unknown argument "${truncateCodePoints(unknownKey, 64)}". Use: ${
        parameters.keyof().options.join(", ")
      }.`,
  );
}

/** Canonicalizes the paths in `args`, defaults included. An invalid one is left for `parseArguments` to reject. */
export function canonicalizeArguments(parameters: z.ZodObject, args: JsonObject): JsonObject {
  const result = { ...args };
  for (const [name, schema] of Object.entries(parameters.shape)) {
    if (!PATH_PARAMETER_NAME.test(name)) continue;
    const value = args[name] ?? schema.safeParse(undefined).data;
    if (typeof value !== "string") continue;
    const parsed = parsePath(value);
    if ("path" in parsed) result[name] = parsed.path;
  }
  return result;
}
