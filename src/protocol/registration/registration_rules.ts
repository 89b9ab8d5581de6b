/** The rules of everything that a plugin registers, given its `permissions.agent` and `permissions.triggers`. */
import { assertCondition } from "../../lib/errors.ts";
import { isObject } from "../../lib/json/parse.ts";
import { quoteValue } from "../../lib/text/escape.ts";
import { FILE_OPERATIONS, FILE_TOOLS, RESERVED_PREFIXES } from "../../sdk/types/backend.ts";
import { HOOKS } from "../../sdk/types/middleware.ts";
import type { AgentGrant, RegistrationGrant } from "../deployment.ts";
import {
  assertUniqueContributions,
  matchesPattern,
  parseContribution,
  parseTool,
} from "./contribution_rules.ts";
import { assertUniqueTriggers, parseSchedule, parseWebhook } from "./trigger_rules.ts";
import type { MiddlewareInfo, Registration, RouteInfo, ToolInfo } from "./types.ts";

/** Limits for one plugin. `tools` counts those of its contributions too. */
const MAX_COUNTS = {
  contributions: 16,
  tools: 256,
  middleware: 32,
  routes: 32,
  schedules: 32,
  webhooks: 32,
} as const;
const KINDS = Object.keys(MAX_COUNTS) as (keyof typeof MAX_COUNTS)[];

export const EMPTY_REGISTRATION: Registration = {
  contributions: [],
  tools: [],
  middleware: [],
  routes: [],
  schedules: [],
  webhooks: [],
};

/** The registration is the same for all users, so one user's process must not change it. */
export const LATE_PER_USER = "A plugin with isolation: per_user can register only during install";

function assertGranted(grants: readonly RegistrationGrant[], grant: AgentGrant, action: string): void {
  assertCondition(
    grants.includes(grant),
    `To ${action}, the plugin's entry needs permissions: { agent: [${grant}] }`,
  );
}

/** Returns the members of `known` that are in the array `listed`. */
const filterKnownNames = <Name>(known: readonly Name[], listed: unknown) =>
  known.filter((name) => Array.isArray(listed) && listed.includes(name));

function parseStandaloneTool(value: unknown, grants: readonly RegistrationGrant[]): ToolInfo {
  const tool = parseTool(value, /^(?!ext_)[a-zA-Z0-9_-]{1,64}$/);
  if (FILE_TOOLS.some((name) => name === tool.name)) {
    assertGranted(grants, "replace_tools", `replace the built-in tool "${tool.name}"`);
  }
  return tool;
}

function parseMiddleware(value: unknown, grants: readonly RegistrationGrant[]): MiddlewareInfo {
  assertGranted(grants, "middleware", "register middleware");
  assertCondition(
    isObject(value) && matchesPattern(value.name, /^\P{Cc}{1,128}$/u),
    "Middleware needs a name of 1 to 128 characters",
  );
  const hooks = filterKnownNames(HOOKS, value.hooks);
  assertCondition(hooks.length > 0, `Middleware "${value.name}" has none of the hooks ${HOOKS.join(", ")}`);
  return { name: value.name, hooks };
}

function parseRoute(value: unknown, grants: readonly RegistrationGrant[]): RouteInfo {
  assertGranted(grants, "routes", "register a backend route");
  const { prefix, operations: listed } = isObject(value) ? value : {};
  assertCondition(
    typeof prefix === "string" && prefix.length <= 256 && /^\/([a-z0-9][a-z0-9_-]*\/)+$/.test(prefix),
    `The route prefix ${
      quoteValue(prefix)
    } must be a lower-case path with a slash at each end, such as "/memories/"`,
  );
  const reserved = RESERVED_PREFIXES.find((each) => prefix.startsWith(each));
  assertCondition(!reserved, `The route prefix "${prefix}" overlaps the reserved ${reserved}`);
  const operations = filterKnownNames(FILE_OPERATIONS, listed);
  assertCondition(
    filterKnownNames(["ls", "read", "write"], operations).length === 3,
    `The backend of "${prefix}" needs ls, read and write functions`,
  );
  return { prefix, operations };
}

function assertCount(kind: keyof typeof MAX_COUNTS, count: number): void {
  assertCondition(count <= MAX_COUNTS[kind], `A plugin may register at most ${MAX_COUNTS[kind]} ${kind}`);
}

const countTools = (tools: unknown[], contributions: unknown[]): number =>
  contributions.reduce<number>(
    (sum, each) => sum + (isObject(each) && Array.isArray(each.tools) ? each.tools.length : 0),
    tools.length,
  );

/** Validates `addition`, a partial `Registration`, and merges it into a copy of `base`. Throws at the first violation. */
export function extendRegistration(
  base: Registration,
  addition: unknown,
  grants: readonly RegistrationGrant[],
) {
  assertCondition(isObject(addition), "A registration must be an object");
  const [contributions, tools, middleware, routes, schedules, webhooks] = KINDS.map((kind) => {
    const added = addition[kind] ?? [];
    assertCondition(Array.isArray(added), `A registration's ${kind} must be a list`);
    assertCount(kind, base[kind].length + added.length);
    return added;
  }) as [unknown[], unknown[], unknown[], unknown[], unknown[], unknown[]];
  assertCount("tools", countTools([...base.tools, ...tools], [...base.contributions, ...contributions]));
  const extended: Registration = {
    contributions: [...base.contributions, ...contributions.map(parseContribution)],
    tools: [...base.tools, ...tools.map((tool) => parseStandaloneTool(tool, grants))],
    middleware: [...base.middleware, ...middleware.map((each) => parseMiddleware(each, grants))],
    routes: [...base.routes, ...routes.map((route) => parseRoute(route, grants))],
    schedules: [...base.schedules, ...schedules.map((schedule) => parseSchedule(schedule, grants))],
    webhooks: [...base.webhooks, ...webhooks.map((webhook) => parseWebhook(webhook, grants))],
  };
  assertUniqueContributions(extended.contributions);
  assertUniqueTriggers("schedule", extended.schedules);
  assertUniqueTriggers("webhook", extended.webhooks);
  return extended;
}
