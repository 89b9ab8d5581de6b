import { basename, extname, join } from "node:path";
import type * as z from "zod";
import { expandPath, resolveRealPath, statPath } from "../../lib/fs/paths.ts";
import { KIB } from "../../lib/units.ts";
import type { ConnectionConfig } from "../../protocol/connections.ts";
import type { PluginSpec } from "../../protocol/deployment.ts";
import { DEFAULT_LIMITS, MAX_VALUE_BYTES } from "../../protocol/limits.ts";
import { TRIGGER_GRANTS } from "../../protocol/triggers.ts";
import { isModuleName } from "../discovery/file_names.ts";
import { parseAddress } from "../policy/addresses.ts";
import type { GrantedConnection } from "../policy/egress_policy.ts";
import { type AccessSettings, allowedToolsSchema, pluginAccessSchema, rejectEmptyKeys } from "./access.ts";
import type { DocumentInfo } from "./document.ts";
import { isSecretName } from "./interpolation.ts";
import { INSTALL_ROOT } from "./paths.ts";
import { createSettingsSchema } from "./plugin_settings.ts";
import * as v from "./values.ts";

/** One item of `plugins:`, with its defaults filled in. */
export interface PluginConfig extends
  AccessSettings,
  Pick<
    PluginSpec,
    | "name"
    | "configLocation"
    | "required"
    | "config"
    | "permissions"
    | "limits"
    | "isolation"
    | "ui"
    | "approve"
    | "mcpServer"
  > {
  use: string;
  /** The real path of the file or directory that `use` names. */
  path: string;
  exportName?: string;
  enabled: boolean;
  integrity?: string;
  /** The source that `plugins install` fetched. */
  source?: string;
  /** The values that variables gave `config`, by variable name. */
  secrets: Record<string, string>;
  /** The entry of `mcp_servers:` as it is written, with no variable expanded. */
  rawServerEntry?: Record<string, unknown>;
  /** What a remote server's entry defines. No other entry can be granted these. */
  implicitConnections?: ConnectionConfig[];
  /** What `permissions.connections` names, if anything. `bindConnections` sets it. */
  grantedConnections?: GrantedConnection[];
}

/** A name is also a directory name, under `plugin-data/`. */
export function isPluginName(name: string): boolean {
  return /^[\p{L}\p{N}][\p{L}\p{M}\p{N}._-]{0,63}$/u.test(name);
}

export const NAME_RULE = `up to 64 letters, digits, ".", "_" or "-", from a letter or digit`;
export const AGENT_GRANTS = ["middleware", "routes", "replace_tools"] as const;

/** The key by which names are compared. Names are directory names too, and macOS ignores their case. */
export function normalizePluginName(name: string): string {
  return name.normalize().toLowerCase();
}

/** The default name of the plugin at `path`. */
export function derivePluginName(path: string): string {
  const stem = basename(path, isModuleName(path) ? extname(path) : "");
  const name = stem.replace(/^[^\p{L}\p{N}]+/u, "").replace(/[^\p{L}\p{M}\p{N}._-]+/gu, "-");
  return [...name].slice(0, 64).join("") || "plugin";
}

/** Paths appear in flags and listings, so a variable that might hold a secret is accepted only if `path` exists. */
function checkPathVariables(path: string, variables: Record<string, string>, context: z.RefinementCtx): void {
  const [name] = Object.entries(variables)
    .find(([name, value]) => isSecretName(name) || !/^(~|\.\.?)?\//.test(value)) ?? [];
  if (name && !statPath(path)) {
    v.addIssue(
      context,
      `is not kept secret, and $${name} does not give an existing path; create the path, or correct the variable`,
    );
  }
}

export function createPathSchema(base: string) {
  return v.interpolatedSchema.transform(({ value, variables }, context) => {
    if (value.includes("\0")) return v.addIssue(context, "must be a path");
    const path = resolveRealPath(expandPath(value, base));
    checkPathVariables(path, variables, context);
    if (!/^\$\w+\/|\*/.test(value) || statPath(path)) return path;
    return v.addIssue(
      context,
      'must be a plain path: "~/" and ${NAME} are expanded, but "*" and $NAME/ are not',
    );
  });
}

/** A single word is as likely to be a key as a host, so a host from a variable needs a dot or a port. */
const netGrantSchema = v.displayedSchema.refine(
  ({ value, variables }) =>
    Object.keys(variables).length === 0 || parseAddress(value) && /[.:]|^localhost$/.test(value),
  "comes from a variable, so it must be a domain name, an IP address or host:port",
).transform(({ value }) => value);

const limitsSchema = v.createSectionSchema({
  timeoutSeconds: v.createNumberSchema(0.01, 86_400, "number").default(DEFAULT_LIMITS.timeoutSeconds),
  actionResultKib: v.createNumberSchema(1, MAX_VALUE_BYTES / KIB).default(DEFAULT_LIMITS.actionResultKib),
  memoryMb: v.createNumberSchema(96, 1_048_576).default(DEFAULT_LIMITS.memoryMb),
  concurrency: v.createNumberSchema(1, 1_000_000).default(DEFAULT_LIMITS.concurrency),
  storageMb: v.createNumberSchema(1, 1_073_741_824).default(DEFAULT_LIMITS.storageMb),
  // Its default depends on the grants.
  processes: v.createNumberSchema(1, 1024).optional(),
  idleTimeoutSeconds: v.createNumberSchema(0, 604_800, "number").default(DEFAULT_LIMITS.idleTimeoutSeconds),
  backgroundCpuPercent: v.createNumberSchema(1, 102_400).default(DEFAULT_LIMITS.backgroundCpuPercent),
  webhookRequestsPerSecond: v.createNumberSchema(0.1, 100_000, "number").default(
    DEFAULT_LIMITS.webhookRequestsPerSecond,
  ),
});

function createUseSchema(base: string) {
  return v.interpolatedSchema.transform(({ value: use, variables }, context) => {
    if (!/^(?!(npm|jsr|git\+\w+|https?):)[^\0]+$/.test(use)) {
      return v.addIssue(
        context,
        "must be builtin:NAME, a file or a directory; `bulkhead plugins install` fetches packages",
      );
    }
    const [, builtin, target, exportName] = /^(builtin:)?(.+?)(?::([A-Za-z_$][\w$]*))?$/s.exec(use)!;
    const path = builtin ? join(INSTALL_ROOT, "plugins", target!) : expandPath(target!, base);
    checkPathVariables(path, variables, context);
    return { use, path, exportName };
  });
}

function createPluginSchema(base: string) {
  const pathListSchema = v.createListSchema(createPathSchema(base));
  return v.createSectionSchema({
    name: v.createParsedSchema(NAME_RULE, (name) => isPluginName(name) && name, v.identifierSchema)
      .optional(),
    use: createUseSchema(base),
    enabled: v.booleanSchema.default(true),
    required: v.booleanSchema.default(false),
    config: v.mappingSchema,
    permissions: v.createSectionSchema({
      net: v.createListSchema(netGrantSchema),
      read: pathListSchema,
      write: pathListSchema,
      env: v.createListSchema(v.identifierSchema),
      connections: v.createListSchema(v.identifierSchema),
      data: v.booleanSchema.default(false),
      sharedStore: v.booleanSchema.default(false),
      agent: v.createListSchema(v.createEnumSchema(...AGENT_GRANTS)),
      triggers: v.createListSchema(v.createEnumSchema(...TRIGGER_GRANTS)),
    }),
    limits: limitsSchema,
    isolation: v.createEnumSchema("shared", "per_user").default("shared"),
    ui: v.createEnumSchema("sandboxed", "any_browser", "trusted").default("sandboxed"),
    approve: v.createListSchema(v.identifierSchema),
    tools: allowedToolsSchema,
    access: pluginAccessSchema,
    integrity: v.createParsedSchema(
      "the sha256-… digest that `bulkhead plugins install` wrote",
      (digest) => /^sha256-\S+$/.test(digest) && digest,
    ).optional(),
    // Never expanded: `plugins install` writes it verbatim, and `plugins list` prints it.
    source: v.stringSchema.regex(/^[^$]/, "is shown in listings, so it cannot come from a variable")
      .optional(),
  });
}

/** Parses one item of `plugins:`, as it is written in YAML. Relative paths start from `base`. */
export function parsePluginConfig(
  raw: unknown,
  base: string,
  keyPath: v.KeyPath = [],
  document?: DocumentInfo,
): PluginConfig {
  return parseWithSchema(createPluginSchema(base), raw, keyPath, document);
}

/** Parses all items of `plugins:` with one schema, which costs much more to build than to apply. */
export function parsePluginConfigs(items: unknown[], base: string, document: DocumentInfo): PluginConfig[] {
  const schema = createPluginSchema(base);
  return items.map((raw, index) => parseWithSchema(schema, raw, ["plugins", index], document));
}

function parseWithSchema(
  schema: ReturnType<typeof createPluginSchema>,
  raw: unknown,
  keyPath: v.KeyPath,
  document?: DocumentInfo,
): PluginConfig {
  const { name, config, use: { use, path, exportName }, ...fields } = v.parseValue(
    rejectEmptyKeys(["tools", "access"], schema),
    raw,
    keyPath,
  );
  const settings = createSettingsSchema((path) =>
    document?.isAmbiguousBoolean([...keyPath, "config", ...path]) ?? false
  );
  const { limits, permissions } = fields;
  // A plugin that writes files may assume that it is their only writer.
  const defaultProcesses = permissions.data || permissions.write.length > 0 ? 1 : DEFAULT_LIMITS.processes;
  return {
    ...fields,
    limits: { ...limits, processes: limits.processes ?? defaultProcesses },
    name: name ?? derivePluginName(path),
    configLocation: document?.getLocation(keyPath),
    use,
    path: resolveRealPath(path),
    exportName,
    // A disabled plugin must not require its variables.
    ...v.parseValue(settings, fields.enabled ? config : {}, [...keyPath, "config"]),
  };
}
