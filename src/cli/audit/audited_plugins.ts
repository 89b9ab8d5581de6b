/** Reads what the audit needs from each plugin's files: its digest and dependencies. It runs none of them. */
import { dirname } from "node:path";
import type { Config } from "../../launcher/config/load_config.ts";
import type { PluginConfig } from "../../launcher/config/plugin_config.ts";
import { computeIntegrityDigest } from "../../launcher/discovery/integrity.ts";
import type { Plan } from "../../launcher/plan_deployment.ts";
import type { SandboxPolicy } from "../../launcher/policy/sandbox_policy.ts";
import { getErrorMessage } from "../../lib/errors.ts";
import type { PluginSpec } from "../../protocol/deployment.ts";
import { getGuardReason } from "../../protocol/guards.ts";
import { readDeclaredImports } from "../packages/npm/declared_imports.ts";
import { readLock } from "../packages/npm/lock.ts";
import { parseSource } from "../packages/source.ts";
import { statPath } from "../../lib/fs/paths.ts";
import { getServerSourceId, hasExactVersion } from "./mcp_servers.ts";

export interface AuditedPlugin {
  spec: PluginSpec;
  /** Absent if the plugin has a `loadError`. */
  policy?: SandboxPolicy;
  /** Why it cannot start. */
  problem?: string;
  /** The same for every version of the plugin. */
  sourceId: string;
  /** The source that `plugins install` fetched. */
  installedFrom?: string;
  /** The digest that the config requires. */
  integrity?: string;
  /** The digest of its files now. */
  digest?: string;
  /** `name@version` of every locked package, or without a lock the declared `npm:name@range`. */
  dependencies: string[];
  hasUnlockedDependencies: boolean;
  /** By its grants alone. Whether a loose extension has middleware is known only when it runs. */
  isGuard: boolean;
}

function getSourceId({ use, path, source, exportName, mcpServer }: PluginConfig, configFile: string): string {
  if (mcpServer) return getServerSourceId(mcpServer, use);
  if (use.startsWith("builtin:")) return use;
  return (source ? parseSource(source, dirname(configFile)).id : path) + (exportName ? `:${exportName}` : "");
}

async function inspectCode({ code: { path, integrity }, usesNpm, mcpServer }: SandboxPolicy) {
  // A package is locked at its first start, and a missing program is reported with the kernel's features.
  if (mcpServer && (mcpServer.kind === "url" || !statPath(path))) {
    const specifiers = mcpServer.kind === "package" ? [mcpServer.package] : [];
    return { dependencies: specifiers, hasUnlockedDependencies: !specifiers.every(hasExactVersion) };
  }
  const digest = await computeIntegrityDigest(path);
  const declared = usesNpm ? Object.values(readDeclaredImports(path).npm) : [];
  const lockKeys = declared.length > 0 ? Object.keys(readLock(path).npm) : [];
  // A key is `name@version`, then `_peer@version` for each peer dependency, which has a key of its own.
  const locked = [...new Set(lockKeys.map((key) => key.replace(/(?<=.@[^_]+)_.*/, "")))];
  return {
    digest,
    dependencies: (locked.length > 0 ? locked : declared).sort(),
    hasUnlockedDependencies: declared.length > 0 && locked.length === 0,
    ...integrity && integrity !== digest && { problem: "its files do not match its integrity digest" },
  };
}

export async function inspectPlugins(
  config: Config,
  { deployment, policies }: Plan,
): Promise<AuditedPlugin[]> {
  const plugins: AuditedPlugin[] = [];
  for (const spec of deployment.plugins) {
    const policy = policies.get(spec.id);
    const entry = config.plugins.find(({ name }) => name === spec.name);
    plugins.push({
      spec,
      policy,
      problem: spec.loadError,
      sourceId: entry ? getSourceId(entry, config.hostPaths.configFile) : spec.source,
      installedFrom: entry?.source,
      integrity: entry?.integrity,
      dependencies: [],
      hasUnlockedDependencies: false,
      isGuard: getGuardReason(spec) !== undefined,
      ...policy && await inspectCode(policy).catch((error) => ({ problem: getErrorMessage(error) })),
    });
  }
  return plugins;
}
