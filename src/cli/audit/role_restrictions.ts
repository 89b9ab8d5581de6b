/**
 * `access` and `tools` as restrictions of an `AccessListing`. Any one role or tool of a list suffices, so a whole list
 * is one restriction, written as JSON, and a sublist is stricter.
 */
import { createNameMatcher } from "../../lib/text/name_pattern.ts";
import type { PluginAccess, RoleRule } from "../../protocol/access/types.ts";

const formatList = (values: string[] | undefined) => values && JSON.stringify([...new Set(values)].sort());

export const formatRoles = (rule: RoleRule | undefined) => formatList(rule?.roles);

/** `NAME: ROLES`, or nothing if `rule` allows every user. */
export function formatNamedRoles(name: string, rule: RoleRule | undefined): string[] {
  return rule?.roles ? [`${name}: ${formatRoles(rule)}`] : [];
}

export function listPluginRestrictions(access: PluginAccess | undefined) {
  return {
    roles: formatRoles(access),
    tools: formatList(access?.allowedTools),
    toolRoles: access?.toolRules.flatMap((rule) => formatNamedRoles(rule.tool, rule)),
  };
}

/** Returns `undefined` for a malformed value, which an edited baseline may contain. */
function parseRestriction(text: string): { name: string; items: string[] } | undefined {
  const [, name = "", list = ""] = /^(?:(.*?): )??(\[(?:".*")?\])$/s.exec(text) ?? [];
  try {
    return { name, items: JSON.parse(list).map(String) };
  } catch {
    return undefined;
  }
}

/** Whether the restriction `outer` is at least as strict as `inner`. */
export function coversRestriction(kind: string, outer: string, inner: string): boolean {
  const [strict, loose] = [parseRestriction(outer), parseRestriction(inner)];
  if (!strict || !loose) return false;
  const coversName = kind === "tool_roles"
    ? createNameMatcher([strict.name], { ignoreCase: true })(loose.name)
    : strict.name === loose.name;
  const isListed = kind === "tools"
    ? createNameMatcher(loose.items)
    : (role: string) => loose.items.includes(role);
  return coversName && strict.items.every(isListed);
}
