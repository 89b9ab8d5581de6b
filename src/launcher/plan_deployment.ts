import { getErrorMessage } from "../lib/errors.ts";
import { computeShortHash } from "../lib/json/short_hash.ts";
import { toConnectionSpec } from "../protocol/connections.ts";
import {
  type ApprovalList,
  canShareStore,
  type Deployment,
  type DisabledEntry,
  type PluginSpec,
} from "../protocol/deployment.ts";
import { toPluginAccess } from "./config/access.ts";
import { isSecretName } from "./config/interpolation.ts";
import { listAllConnections } from "./config/connections.ts";
import type { Config } from "./config/load_config.ts";
import { getDefaultMaxProcesses } from "./config/process_limit.ts";
import { type DiscoveredPlugin, discoverPlugins } from "./discovery/discover_plugins.ts";
import type { Project } from "./discovery/trust.ts";
import { inspectFiles } from "./isolation/plugin_files.ts";
import { getHostEnvironment } from "./policy/host_environment.ts";
import { getProtectedResources, type ProtectedResources } from "./policy/protected_resources.ts";
import { createSandboxPolicy, type SandboxPolicy } from "./policy/sandbox_policy.ts";
import { getGrantError, getLocationError, getServerGrantError } from "./policy/validate_grants.ts";
import { getLoadHistory, getLoadStatePath, readLoadState } from "./reload/load_state.ts";
import { loadSkills } from "./skills/load_skills.ts";

export interface Plan {
  /** What the gateway is told. */
  deployment: Deployment;
  /** By `PluginSpec.id`. A plugin with a `loadError` has none, and cannot be started. */
  policies: Map<string, SandboxPolicy>;
  /** Which sources were skipped, and why. */
  notices: string[];
}

async function createPluginSpec(
  plugin: DiscoveredPlugin,
  { dataDirectory, egress }: SandboxPolicy,
  protectedResources: ProtectedResources,
): Promise<PluginSpec> {
  const { name, scope, path, entries, required, config, permissions, limits, ui, approve, integrity } =
    plugin;
  const grantError = getGrantError(permissions, protectedResources);
  if (grantError) throw new Error(`${plugin.configLocation ?? name}: ${grantError}; narrow it or remove it`);

  if (permissions.write.length > 0 && !canShareStore(plugin)) {
    throw new Error(
      `${
        plugin.configLocation ?? name
      }: permissions.write would let the processes of different users exchange data ` +
        "under isolation: per_user; use permissions.data, or allow that with permissions.shared_store: true",
    );
  }

  const { mcpServer } = plugin;
  const serverError = mcpServer && getServerGrantError(mcpServer, plugin, protectedResources);
  if (serverError) throw new Error(`${plugin.configLocation}: ${serverError}; narrow it or remove it`);

  let loadError = plugin.loadError ?? getLocationError(path, protectedResources);
  let files: string[] = [];
  try {
    if (!loadError && !mcpServer) files = inspectFiles(path);
  } catch (error) {
    loadError = getErrorMessage(error);
  }
  const version = {
    name,
    dataKey: scope === "record" ? name : path,
    scope,
    source: plugin.use,
    entries,
    loadError,
    required,
    config,
    permissions,
    limits,
    isolation: plugin.isolation,
    ui,
    approve,
    dataDir: dataDirectory,
    mcpServer,
  };
  const grantedSecrets = Object.entries(protectedResources.environment)
    .filter(([name]) => permissions.env.includes(name) && isSecretName(name));
  // `id` excludes `configLocation`, so that adding a line above an entry does not restart its plugin.
  return {
    ...version,
    id: `${name}@${await computeShortHash([version, integrity, files, egress])}`,
    configLocation: plugin.configLocation,
    secrets: { ...plugin.secrets, ...Object.fromEntries(grantedSecrets) },
  };
}

/** With extensions off, the lists still apply to the file tools. An ignored duplicate entry has none of its own. */
function listApprovals({ extensions, plugins }: Config, specs: PluginSpec[]): ApprovalList[] {
  const activePlugins = extensions.enabled ? specs : plugins.filter(({ enabled }) => enabled);
  return activePlugins.filter(({ approve }) => approve.length > 0)
    .map(({ name, configLocation, approve }) => ({ plugin: name, configLocation, entries: approve }));
}

/** A disabled server's definition is not parsed, so only its `path` distinguishes it from a plugin. */
function listDisabledEntries({ plugins, hostPaths }: Config): DisabledEntry[] {
  return plugins.filter(({ enabled }) => !enabled).map(({ name, path, use, configLocation: location }) =>
    path === hostPaths.serverPackages
      ? { name, kind: "mcp_server", location }
      : { name, kind: "plugin", source: use, location }
  );
}

/**
 * Decides which plugins would run and under which policies, and runs nothing. Throws if a grant is refused. Pass
 * `project` only if it is trusted.
 */
export async function planDeployment(
  config: Config,
  runtimeDirectory = "",
  project?: Project,
): Promise<Plan> {
  const host = getHostEnvironment(config.hostPaths);
  const { plugins: discovered, notices } = discoverPlugins(config, project);
  const protectedResources = getProtectedResources(
    config,
    host.environment,
    discovered.map(({ path }) => path),
    project,
  );
  const policies = new Map<string, SandboxPolicy>();
  const plugins = await Promise.all(discovered.map(async (plugin) => {
    const policy = createSandboxPolicy(host, plugin, runtimeDirectory);
    const spec = await createPluginSpec(plugin, policy, protectedResources);
    if (!spec.loadError) policies.set(spec.id, policy);
    return spec;
  }));
  const { skills, notices: skillNotices } = loadSkills(config.skills, protectedResources.secret);
  notices.push(...skillNotices);
  const loadState = readLoadState(config.hostPaths);
  if (!loadState) {
    notices.push(
      `${getLoadStatePath(config.hostPaths)} is unreadable or corrupt, ` +
        "so a loose extension that fails to load is treated as a guard.",
    );
  }
  return {
    deployment: {
      plugins,
      disabledEntries: listDisabledEntries(config),
      connections: listAllConnections(config).map(toConnectionSpec),
      agents: config.agents,
      maxProcesses: config.sandbox.maxProcesses ?? getDefaultMaxProcesses(),
      models: config.models,
      budgets: config.budgets,
      skills,
      approvals: listApprovals(config, plugins),
      pluginAccess: discovered.map(toPluginAccess),
      isComplete: config.extensions.enabled,
      ...getLoadHistory(loadState, config, plugins),
    },
    policies,
    notices,
  };
}
