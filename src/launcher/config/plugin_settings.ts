/** A plugin's own `config`: any JSON, with variables expanded. */
import * as z from "zod";
import { isObject, type JsonObject } from "../../lib/json/parse.ts";
import { addIssue, booleanSchema, expandVariables, type KeyPath } from "./values.ts";

/** Variables give text, except for `true` and `false`. `secrets` has the values that they gave, by name. */
export function createSettingsSchema(isAmbiguousBoolean: (path: KeyPath) => boolean) {
  return z.transform((settings, context) => {
    const secrets: Record<string, string> = {};

    function convertValue(raw: unknown, path: KeyPath): unknown {
      if (Array.isArray(raw)) return raw.map((item, index) => convertValue(item, [...path, index]));
      if (isObject(raw)) {
        return Object.fromEntries(
          Object.entries(raw).map(([key, item]) => [key, convertValue(item, [...path, key])]),
        );
      }
      if (typeof raw === "number" && !(Math.abs(raw) <= Number.MAX_SAFE_INTEGER)) {
        return addIssue(context, "is a number that JSON cannot hold exactly; put it in quotes", path);
      }
      if (typeof raw !== "string") return raw;
      const { value, variables } = expandVariables(raw, context, path);
      // By convention `enabled` is a boolean, so "no" must not be truthy however it was supplied.
      const enabled = path.length === 1 && path[0] === "enabled"
        ? booleanSchema.safeParse(raw).data
        : undefined;
      if (enabled !== undefined) return enabled;
      if (isAmbiguousBoolean(path)) {
        return addIssue(
          context,
          "could be a boolean or text; write true or false, or put it in quotes",
          path,
        );
      }
      if (value !== raw && (value === "true" || value === "false")) return value === "true";
      Object.assign(secrets, variables);
      return value;
    }

    return { config: convertValue(settings, []) as JsonObject, secrets };
  });
}
