/** The permissions that a package asks for. */
import { parsePluginConfig } from "../../launcher/config/plugin_config.ts";
import type { PackageManifest } from "../../launcher/discovery/manifest.ts";
import { describePermissions } from "../../launcher/policy/describe_permissions.ts";
import { describeConnection, type GrantedConnection } from "../../launcher/policy/egress_policy.ts";
import { getErrorMessage } from "../../lib/errors.ts";
import type { JsonObject } from "../../lib/json/parse.ts";
import { toSnakeCase } from "../../lib/text/case.ts";
import type { Permissions } from "../../protocol/deployment.ts";

export const LIST_KINDS = ["net", "read", "write", "env", "connections", "agent", "triggers"] as const;
export const BOOLEAN_KINDS = ["data", "sharedStore"] as const;

/** Validates a manifest's permissions with the schema of a config entry. */
export function getRequestedPermissions({ permissions, connections }: PackageManifest): Permissions {
  try {
    // Once written to the config, such a value would be expanded from the operator's environment.
    if (/"\$|\$\{/.test(JSON.stringify(permissions))) {
      throw new Error('a permission cannot start with "$" or contain "${"');
    }
    const requested = parsePluginConfig({ use: ".", permissions }, "/").permissions;
    const path = [permissions.read ?? [], permissions.write ?? []].flat().find((path) =>
      !/^~?\//.test(`${path}`)
    );
    if (path) throw new Error(`the path "${path}" must start with "/" or "~/"`);
    return {
      ...requested,
      connections: [...new Set([...requested.connections, ...Object.keys(connections)])],
    };
  } catch (error) {
    throw new Error(`plugin.json: ${getErrorMessage(error)}`);
  }
}

/** Returns the permissions in `requested` that are not in `granted`. */
export function subtractPermissions(requested: Permissions, granted: Permissions): Permissions {
  const difference = { ...requested };
  for (const kind of BOOLEAN_KINDS) difference[kind] = requested[kind] && !granted[kind];
  for (const kind of LIST_KINDS) {
    Object.assign(difference, { [kind]: [...new Set(requested[kind]).difference(new Set(granted[kind]))] });
  }
  return difference;
}

/** Returns the permissions with their keys in the config file, without empty lists and `false`. */
export function omitEmptyPermissions(permissions: Permissions): JsonObject {
  return Object.fromEntries(
    Object.entries(permissions).filter(([, grant]) => grant === true || grant.length)
      .map(([kind, grant]) => [toSnakeCase(kind), grant]),
  );
}

/** Returns `heading` and one line for each grant, or no lines if there are no grants. `connections` defines their names. */
export function formatGrantList(
  heading: string,
  permissions: Permissions,
  connections: GrantedConnection[],
): string[] {
  const granted = connections.filter(({ name }) => permissions.connections.includes(name));
  const lines = [...describePermissions(permissions), ...granted.map(describeConnection)].map((phrase) =>
    `  - ${phrase}`
  );
  return lines.length > 0 ? [heading, ...lines] : [];
}
