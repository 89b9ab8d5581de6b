/** The `access` key of plugins, agents and models, and a plugin's `tools`. */
import * as z from "zod";
import { isObject } from "../../lib/json/parse.ts";
import type { PluginAccess } from "../../protocol/access/types.ts";
import * as v from "./values.ts";

/** A key with no value counts as absent, so commenting out the last item under one of `keys` would allow everything. */
export function rejectEmptyKeys<Output>(keys: string[], schema: z.ZodType<Output>) {
  return z.preprocess((raw, context) => {
    for (const key of keys.filter((key) => isObject(raw) && raw[key] === null)) {
      v.addIssue(context, "is empty; give it a value, or remove the key for no restriction", [key]);
    }
    return raw;
  }, schema);
}

const nameListSchema = v.createListSchema(v.identifierSchema).unwrap();

export const allowedToolsSchema = nameListSchema.optional();

export const roleRuleSchema = rejectEmptyKeys(
  ["roles"],
  v.createSectionSchema({ roles: nameListSchema.optional() }),
)
  .optional();

export const pluginAccessSchema = rejectEmptyKeys(
  ["roles", "tools"],
  v.createSectionSchema({
    roles: nameListSchema.optional(),
    tools: v.mappingSchema.pipe(z.record(v.identifierSchema, nameListSchema)),
  }),
).optional();

/** The keys of a config entry that decide who may use it. */
export interface AccessSettings {
  tools?: string[];
  access?: z.output<typeof pluginAccessSchema>;
}

export function toPluginAccess(
  { name, configLocation, tools, access }: AccessSettings & { name: string; configLocation?: string },
): PluginAccess {
  return {
    plugin: name,
    configLocation,
    roles: access?.roles,
    allowedTools: tools,
    toolRules: Object.entries(access?.tools ?? {}).map(([tool, roles]) => ({ tool, roles })),
  };
}
