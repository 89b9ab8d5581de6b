/** The rules of `host.plugin`. The sandbox applies them at registration, and the gateway again on receipt. */
import { assertCondition, type AssertRule, createRuleAssertion } from "../../lib/errors.ts";
import { isObject, type JsonObject } from "../../lib/json/parse.ts";
import { quoteValue } from "../../lib/text/escape.ts";
import { isWithinByteLimit, isWithinLength } from "../../lib/text/length.ts";
import { KIB } from "../../lib/units.ts";
import { parseAssetManifest } from "./asset_manifest.ts";
import { parseObjectSchema, parseToolSchema } from "./schema.ts";
import { INVALID_CONTRIBUTION, parseFields } from "./settings.ts";
import type { ContributionInfo, FrontendInfo, ToolInfo } from "./types.ts";

const MAX_INLINE_BYTES = 512 * KIB;
const MAX_TITLE_LENGTH = 256;
const MAX_DESCRIPTION_LENGTH = 16_384;
const MAX_ACTIONS = 256;

const INVALID_TOOLS = "Model tools require unique names, descriptions and async handlers";
const INVALID_ACTIONS = "Backend actions require unique names and async handlers";
const INVALID_MODULE = "Invalid browser module or public settings fields";

export const matchesPattern = (text: unknown, pattern: RegExp): text is string =>
  typeof text === "string" && pattern.test(text);
const isText = (text: unknown, max: number): text is string =>
  typeof text === "string" && isWithinLength(text, max);

function assertUnique(names: string[], message: string, formatDetail = (name: string) => name): void {
  const duplicate = names.find((name, index) => names.indexOf(name) !== index);
  if (duplicate !== undefined) throw new TypeError(message, { cause: formatDetail(duplicate) });
}

export function parseTool(tool: unknown, namePattern: RegExp): ToolInfo {
  assertCondition(isObject(tool), INVALID_TOOLS, "a tool must be an object with a handler function");
  const { name, description, group = "extensions", readOnly = false, needsApproval } = tool;
  const assertRule: AssertRule = createRuleAssertion(INVALID_TOOLS, `tool ${quoteValue(name)}`);
  assertRule(matchesPattern(name, namePattern), `the name must match ${namePattern.source}`);
  assertRule(
    isText(description, MAX_DESCRIPTION_LENGTH) && description.trim() !== "",
    `it needs a description of at most ${MAX_DESCRIPTION_LENGTH} characters`,
  );
  assertRule(isText(group, 64) && group !== "", "the group must be a name of 1 to 64 characters");
  assertRule(typeof readOnly === "boolean", "readOnly must be true or false");
  assertRule(typeof needsApproval === "boolean", 'approval must be "required" or left out');
  const inputSchema = parseToolSchema(tool.inputSchema, name);
  const parsed = { name, description, inputSchema, group, readOnly, needsApproval };
  if (tool.outputSchema === undefined) return parsed;
  return { ...parsed, outputSchema: parseObjectSchema(tool.outputSchema, `the output of tool "${name}"`) };
}

function parseTools(tools: unknown): ToolInfo[] {
  // `extendRegistration` has limited the count.
  assertCondition(Array.isArray(tools), INVALID_TOOLS, "tools must be an array");
  const parsed = tools.map((tool) => parseTool(tool, /^[a-z][a-z0-9_]{0,63}$/));
  assertUnique(parsed.map(({ name }) => name), INVALID_TOOLS, (name) => `"${name}" is used twice`);
  return parsed;
}

function parseActions(names: unknown): string[] {
  const assertRule: AssertRule = createRuleAssertion(INVALID_ACTIONS);
  assertRule(Array.isArray(names) && names.length <= MAX_ACTIONS, `backend must list at most ${MAX_ACTIONS}`);
  for (const name of names) {
    assertRule(name !== null, "an action needs a handler function");
    assertRule(matchesPattern(name, /^[a-z][a-z0-9_-]{0,63}$/), `malformed name ${quoteValue(name)}`);
  }
  assertUnique(names, INVALID_ACTIONS, (name) => `"${name}" is used twice`);
  return names;
}

function parseTransport({ transport, code, manifest }: JsonObject) {
  if (transport === "inline-v1") {
    assertCondition(
      typeof code === "string" && code.trim() !== "" && isWithinByteLimit(code, MAX_INLINE_BYTES),
      "Browser code must be nonempty and at most 512 KiB",
    );
    return { transport, code } as const;
  }
  assertCondition(
    transport === "assets-v1" && typeof manifest === "string",
    "Unsupported browser transport",
    "frontend needs either code or root",
  );
  parseAssetManifest(manifest);
  return { transport, manifest } as const;
}

function parseModule({ module, publicFields = [] }: JsonObject, fieldKeys: string[]) {
  const assertRule: AssertRule = createRuleAssertion(INVALID_MODULE);
  assertRule(matchesPattern(module, /^[a-z][a-z0-9.-]{0,95}$/), `malformed module ${quoteValue(module)}`);
  assertRule(Array.isArray(publicFields), "publicFields must be a list");
  for (const key of publicFields) {
    assertRule(fieldKeys.includes(key), `${quoteValue(key)} is not a declared field`);
  }
  return { module, publicFields: [...new Set<string>(publicFields)] };
}

/** Throws the message of the first rule that `contribution` violates. */
export function parseContribution(contribution: unknown): ContributionInfo {
  assertCondition(isObject(contribution), "Unsupported plugin contract");
  const { apiVersion = 1, namespace, title, description = "", enabled = false, frontend = null } =
    contribution;
  assertCondition(apiVersion === 1, "Unsupported plugin contract");
  const tools = parseTools(contribution.tools);
  const actions = parseActions(contribution.actions);
  assertCondition(
    frontend !== null || tools.length + actions.length > 0,
    "A plugin must contribute a browser module, backend action or tool",
  );
  const declaration = isObject(frontend) ? frontend : {};
  const transport = frontend === null ? null : parseTransport(declaration);
  const assertRule: AssertRule = createRuleAssertion(INVALID_CONTRIBUTION);
  assertRule(
    matchesPattern(namespace, /^[a-z][a-z0-9_.-]{0,95}$/),
    `malformed namespace ${quoteValue(namespace)}`,
  );
  assertRule(
    isText(title, MAX_TITLE_LENGTH) && title.trim() !== "",
    `it needs a title of at most ${MAX_TITLE_LENGTH} characters`,
  );
  assertRule(
    isText(description, MAX_DESCRIPTION_LENGTH),
    `the description must be text of at most ${MAX_DESCRIPTION_LENGTH} characters`,
  );
  const { titleZh = "", descriptionZh = "" } = contribution;
  assertRule(
    isText(titleZh, MAX_TITLE_LENGTH) && isText(descriptionZh, MAX_DESCRIPTION_LENGTH),
    `titleZh and descriptionZh must be text of at most ${MAX_TITLE_LENGTH} and ${MAX_DESCRIPTION_LENGTH} characters`,
  );
  assertRule(typeof enabled === "boolean", "enabled must be true or false");
  const fields = parseFields(contribution.fields ?? []);
  const frontendInfo: FrontendInfo | null = transport &&
    { ...transport, ...parseModule(declaration, ["enabled", ...fields.map(({ key }) => key)]) };
  const translations = { ...titleZh && { titleZh }, ...descriptionZh && { descriptionZh } };
  return {
    namespace,
    title,
    description,
    ...translations,
    enabled,
    fields,
    frontend: frontendInfo,
    actions,
    tools,
  };
}

/** Throws if two of the contributions have the same namespace or browser module. */
export function assertUniqueContributions(contributions: readonly ContributionInfo[]): void {
  assertUnique(contributions.map(({ namespace }) => namespace), "Duplicate plugin namespace");
  assertUnique(contributions.flatMap(({ frontend }) => frontend?.module ?? []), "Duplicate browser module");
}
