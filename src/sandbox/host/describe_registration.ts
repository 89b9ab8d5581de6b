/** Converts a plugin's arguments to the plain data that `extendRegistration` checks. An entry with no handler becomes `null`. */
import { assertKnownKeys } from "../../lib/json/known_keys.ts";
import { isObject, type JsonObject } from "../../lib/json/parse.ts";
import { quoteValue } from "../../lib/text/escape.ts";
import { type AssetDirectory, openAssetDirectory } from "./assets.ts";
import { convertToJsonSchema } from "./schemas/library_schema.ts";

const TOOL_KEYS = [
  "name",
  "description",
  "inputSchema",
  "outputSchema",
  "group",
  "readOnly",
  "approval",
  "handler",
];
/** The names that other hosts use. */
const TOOL_ALIASES = {
  parameters: "inputSchema",
  schema: "inputSchema",
  argsSchema: "inputSchema",
  needsApproval: "approval",
  requiresApproval: "approval",
  execute: "handler",
};
const CONTRIBUTION_KEYS = [
  "namespace",
  "title",
  "description",
  "titleZh",
  "descriptionZh",
  "apiVersion",
  "enabled",
  "fields",
  "frontend",
  "backend",
  "tools",
];
const FIELD_KEYS = ["key", "title", "kind", "default", "description", "minimum", "maximum", "maxLength"];
const ACTION_KEYS = ["name", "handler"];

const NO_ARGUMENTS = { type: "object", properties: {}, additionalProperties: false };

const hasHandler = (entry: unknown): entry is JsonObject =>
  isObject(entry) && typeof entry.handler === "function";
const mapList = (list: unknown, mapEntry: (entry: unknown) => unknown) =>
  Array.isArray(list) ? Array.from(list, mapEntry) : list ?? [];

export function describeTool(tool: unknown): unknown {
  if (!isObject(tool)) return null;
  const subject = `tool ${quoteValue(tool.name)}`;
  assertKnownKeys(tool, TOOL_KEYS, subject, TOOL_ALIASES);
  if (!hasHandler(tool)) return null;
  const { name, description, group, readOnly, approval = false, inputSchema = NO_ARGUMENTS } = tool;
  const needsApproval = approval === "required" || (approval === false ? false : null);
  return {
    name,
    description,
    group,
    readOnly,
    needsApproval,
    inputSchema: convertToJsonSchema(inputSchema, subject),
    outputSchema: convertToJsonSchema(tool.outputSchema, subject, "output"),
  };
}

function describeAction(action: unknown): unknown {
  if (isObject(action)) assertKnownKeys(action, ACTION_KEYS, `action ${quoteValue(action.name)}`);
  return hasHandler(action) ? action.name : null;
}

function describeFrontend(
  frontend: unknown,
  entryPath: string,
): { frontend: unknown; assets?: AssetDirectory } {
  if (!isObject(frontend)) return { frontend };
  const { module, publicFields, code, root } = frontend;
  const isInline = code !== undefined && root === undefined;
  const keys = ["module", "publicFields", "code", "root", ...isInline ? [] : ["manifest"]];
  assertKnownKeys(frontend, keys, "frontend");
  if (isInline) {
    return { frontend: { transport: "inline-v1", module, publicFields, code } };
  }
  if (code !== undefined || !(typeof root === "string" || root instanceof URL)) return { frontend: {} };
  const assets = openAssetDirectory(root, entryPath, frontend.manifest as string | undefined);
  return { frontend: { transport: "assets-v1", module, publicFields, manifest: assets.manifest }, assets };
}

export function describeContribution(
  contribution: unknown,
  entryPath: string,
): { description: unknown; assets?: AssetDirectory } {
  if (!isObject(contribution)) return { description: null };
  const subject = `contribution ${quoteValue(contribution.namespace)}`;
  assertKnownKeys(contribution, CONTRIBUTION_KEYS, subject, { actions: "backend", settings: "fields" });
  mapList(contribution.fields, (field) => {
    if (isObject(field)) {
      assertKnownKeys(field, FIELD_KEYS, `field ${quoteValue(field.key)}`, { type: "kind" });
    }
  });
  const { frontend, assets } = describeFrontend(contribution.frontend, entryPath);
  const actions = mapList(contribution.backend, describeAction);
  return {
    description: { ...contribution, frontend, actions, tools: mapList(contribution.tools, describeTool) },
    assets,
  };
}
