/** The part of the audit report that `--check` compares. It has nothing that depends on the kernel or on load history. */
import * as z from "zod";
import { listAllConnections } from "../../launcher/config/connections.ts";
import type { Config } from "../../launcher/config/load_config.ts";
import type { PluginConfig } from "../../launcher/config/plugin_config.ts";
import { getUrlAddress, parsePostgresTargets } from "../../launcher/policy/addresses.ts";
import { isLoopback } from "../../lib/loopback.ts";
import { toSnakeCase } from "../../lib/text/case.ts";
import type { PluginAccess } from "../../protocol/access/types.ts";
import { canShareStore, type Deployment } from "../../protocol/deployment.ts";
import type { AuditedPlugin } from "./audited_plugins.ts";
import { abbreviatePath, type PathRoots } from "./path_roots.ts";
import { formatNamedRoles, formatRoles, listPluginRestrictions } from "./role_restrictions.ts";
import { computeSettingDigests, listServerSettings } from "./mcp_servers.ts";
import { listConnectionGrants } from "./connections.ts";

const valuesByKindSchema = z.record(z.string(), z.array(z.string()));

const subjectSchema = z.strictObject({
  /** A new or wider value is more access. */
  grants: valuesByKindSchema,
  /** A removed or narrower value is more access, while the subject exists. */
  restrictions: valuesByKindSchema,
  /** Identifies a plugin's code. A change is not more access. */
  code: valuesByKindSchema,
});

export const accessSchema = z.strictObject({
  version: z.literal(1),
  /** By `plugin NAME`, `agent NAME`, `connection NAME`, `gateway`, `sandbox`, `tool policy` and `extensions`. */
  subjects: z.record(z.string(), subjectSchema),
});

export type AccessListing = z.infer<typeof accessSchema>;
export type Subject = z.infer<typeof subjectSchema>;

/** The kinds of grant whose values may be paths. */
const PATH_KINDS = ["read", "write", "execute", "skills", "source"];

type Values = Record<string, readonly string[] | string | boolean | undefined | null>;

/** Makes each value a sorted list, and omits the empty ones. */
function normalizeValues(values: Values = {}): Subject["grants"] {
  const lists = Object.entries(values).map(([kind, value]) => {
    const items = value ? [value].flat().map(String) : [];
    return [toSnakeCase(kind), [...new Set(items)].sort()] as const;
  });
  return Object.fromEntries(lists.filter(([, items]) => items.length > 0));
}

function createSubject(grants: Values, restrictions?: Values, code?: Values): Subject {
  return {
    grants: normalizeValues(grants),
    restrictions: normalizeValues(restrictions),
    code: normalizeValues(code),
  };
}

function createPluginSubject(
  plugin: AuditedPlugin,
  access: PluginAccess | undefined,
  entry: PluginConfig | undefined,
): Subject {
  const { spec, sourceId, integrity, digest, dependencies } = plugin;
  return createSubject(
    // Spread, so that a new kind of permission is compared without a change here.
    {
      source: sourceId,
      ...spec.permissions,
      serverSettings: spec.mcpServer && listServerSettings(spec.mcpServer),
      ...entry && computeSettingDigests(entry),
      sharedStore: canShareStore(spec),
      ui: spec.ui !== "sandboxed" && spec.ui,
    },
    {
      isolation: spec.isolation === "per_user" && spec.isolation,
      integrity: integrity && "pinned",
      ...listPluginRestrictions(access),
    },
    { digest, dependencies },
  );
}

/** The addresses to which the gateway sends data. */
export function listGatewayAddresses({ models, storage, auth: { oidc } }: Config) {
  return {
    modelHosts: [...new Set(models.map(({ baseUrl }) => getUrlAddress(baseUrl)))],
    databaseHosts: storage.kind === "postgres" ? parsePostgresTargets(storage.url).addresses : [],
    identityHosts: oidc ? [getUrlAddress(oidc.issuer), ...oidc.extraHosts] : [],
  };
}

function createGatewaySubject(config: Config): Subject {
  const { server, auth: { oidc, passwordLogin, tokens }, skills, models } = config;
  return createSubject({
    ...listGatewayAddresses(config),
    listen: !isLoopback(server.host) && server.host,
    corsOrigins: server.corsOrigins,
    trustedProxies: server.trustedProxies,
    metrics: server.metricsToken !== undefined,
    passwordLogin,
    issuer: oidc?.issuer,
    adminRole: oidc?.adminRole && `${oidc.adminRole} in ${oidc.rolesClaim}`,
    skills,
  }, {
    modelRoles: models.flatMap(({ key, access }) => formatNamedRoles(key, access)),
    tokenMaxDays: tokens.maxDays?.toString(),
    tokenPreApproved: tokens.preApproved !== "everyone" && tokens.preApproved,
  });
}

export function listAccess(
  config: Config,
  plugins: AuditedPlugin[],
  { approvals, pluginAccess }: Deployment,
  roots: PathRoots,
): AccessListing {
  const { sandbox: { kernel }, extensions: { trust }, agents } = config;
  const subjects: Record<string, Subject> = {
    gateway: createGatewaySubject(config),
    sandbox: createSubject({}, { kernel: kernel !== "off" && kernel }),
    extensions: createSubject({ trust: trust !== "never" && trust }),
    // These restrict other plugins' tools too, so they are not removed with their plugin's subject.
    "tool policy": createSubject({}, {
      approve: approvals.flatMap(({ plugin, entries }) => entries.map((entry) => `${plugin}: ${entry}`)),
      guard: plugins.filter(({ isGuard }) => isGuard).map(({ spec }) => spec.name),
      // Every loose extension may register middleware, and only running it would show whether it does.
      possibleGuard: plugins.filter(({ spec }) => spec.scope !== "record").map(({ spec }) => spec.name),
    }),
  };
  for (const [name, { toolGroups, access }] of Object.entries(agents)) {
    subjects[`agent ${name}`] = createSubject({ toolGroups: toolGroups ?? "*" }, {
      roles: formatRoles(access),
    });
  }
  for (const connection of listAllConnections(config)) {
    subjects[`connection ${connection.name}`] = createSubject(listConnectionGrants(connection), {
      oauthIssuer: connection.mcpAuthorization?.issuer,
    });
  }
  for (const plugin of plugins) {
    subjects[`plugin ${plugin.spec.name}`] = createPluginSubject(
      plugin,
      pluginAccess.find((access) => access.plugin === plugin.spec.name),
      config.plugins.find(({ name }) => name === plugin.spec.name),
    );
  }
  for (const { grants } of Object.values(subjects)) {
    for (const kind of PATH_KINDS.filter((kind) => kind in grants)) {
      grants[kind] = grants[kind]!.map((path) => abbreviatePath(path, roots));
    }
  }
  return { version: 1, subjects };
}
