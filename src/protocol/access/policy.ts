/** The access decision, as a pure function of the config. The gateway enforces it, and `audit --user` prints it. */
import { createNameMatcher } from "../../lib/text/name_pattern.ts";
import type { Actor, Operation, PluginAccess, Resource, RoleRule, UserActor } from "./types.ts";

export const ADMIN_ROLE = "admin";

export interface AccessRules {
  pluginAccess: readonly PluginAccess[];
  agents: Readonly<Record<string, { access?: RoleRule }>>;
  models: readonly { key: string; access?: RoleRule }[];
}

export type AccessPolicy = (actor: Actor, operation: Operation, resource: Resource) => boolean;

/** `ADMIN_ROLE` is held by exactly the admins, and implies no other role. */
export function hasRole({ isAdmin, roles }: UserActor, role: string): boolean {
  return role === ADMIN_ROLE ? isAdmin : roles.includes(role);
}

/** The roles that the rules name, sorted. */
export function listRuleRoles({ pluginAccess, agents, models }: AccessRules): string[] {
  const rules = [
    ...pluginAccess.flatMap((access) => [access, ...access.toolRules]),
    ...[...Object.values(agents), ...models].map(({ access }) => access),
  ];
  return [...new Set(rules.flatMap((rule) => rule?.roles ?? []))].sort();
}

function satisfiesRule(user: UserActor, rule: RoleRule | undefined): boolean {
  return rule !== undefined && (rule.roles === undefined || rule.roles.some((role) => hasRole(user, role)));
}

function compilePluginAccess({ roles, allowedTools, toolRules }: PluginAccess) {
  return {
    roles,
    isAllowedTool: allowedTools && createNameMatcher(allowedTools),
    // Case is ignored, so that a misspelt restriction still restricts.
    toolRules: toolRules.map(({ tool, roles }) => ({
      roles,
      matches: createNameMatcher([tool], { ignoreCase: true }),
    })),
  };
}

/** A plugin, agent or model that the rules do not list is denied. */
export function createAccessPolicy({ pluginAccess, agents, models }: AccessRules): AccessPolicy {
  const pluginRules = new Map(pluginAccess.map((access) => [access.plugin, compilePluginAccess(access)]));
  const agentRules = new Map(Object.entries(agents).map(([name, { access = {} }]) => [name, access]));
  const modelRules = new Map(models.map(({ key, access = {} }) => [key, access]));
  const canUsePlugin = (user: UserActor, plugin: string) => satisfiesRule(user, pluginRules.get(plugin));

  function canUseTool(user: UserActor, plugin: string, name: string, localName = name): boolean {
    const rules = pluginRules.get(plugin);
    if (!rules || !satisfiesRule(user, rules)) return false;
    if (rules.isAllowedTool && !rules.isAllowedTool(name) && !rules.isAllowedTool(localName)) return false;
    for (const rule of rules.toolRules) {
      if ((rule.matches(name) || rule.matches(localName)) && !satisfiesRule(user, rule)) return false;
    }
    return true;
  }

  function decideForUser(user: UserActor, operation: Operation, resource: Resource): boolean {
    if (operation === "manage" && !("scope" in resource && resource.scope === "per_user")) {
      return user.isAdmin;
    }
    switch (resource.kind) {
      case "plugin":
        return canUsePlugin(user, resource.name);
      case "tool":
        return resource.plugin === null ||
          canUseTool(user, resource.plugin, resource.name, resource.localName);
      case "agent":
        return satisfiesRule(user, agentRules.get(resource.name));
      case "model":
        return satisfiesRule(user, modelRules.get(resource.name));
      case "connection":
        return resource.scope === "shared" && user.isAdmin ||
          resource.plugins.some((plugin) => canUsePlugin(user, plugin));
      case "schedule":
      case "webhook":
        return resource.scope === "shared" ? user.isAdmin : canUsePlugin(user, resource.plugin);
      case "administration":
        return user.isAdmin;
    }
  }

  return (actor, operation, resource) => {
    if (!("trigger" in actor)) return decideForUser(actor, operation, resource);
    const isOwnPlugin = resource.kind === "plugin"
      ? resource.name === actor.plugin
      : resource.kind === "connection" && resource.plugins.includes(actor.plugin);
    if (operation === "manage" || !isOwnPlugin) return false;
    if (actor.user) return canUsePlugin(actor.user, actor.plugin);
    return pluginRules.has(actor.plugin) && !("scope" in resource && resource.scope === "per_user");
  };
}
