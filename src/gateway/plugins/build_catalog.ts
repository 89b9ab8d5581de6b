import type { Catalog, CatalogConfig, LoadedContribution } from "./catalog.ts";
import type { ManagedPlugin } from "./managed_plugin.ts";
import { assignRouteOwners, assignToolOwners } from "./name_owners.ts";

/** Returns the catalog of the plugins' current state. Owners of tool names and prefixes carry over from `previous`. */
export function buildCatalog(
  allPlugins: readonly ManagedPlugin[],
  { agents, approvals, budgets, disabledEntries, pluginAccess, models, skills }: CatalogConfig,
  previous?: Catalog,
): Catalog {
  const plugins = allPlugins.filter(({ version }) => version);
  const contributions = new Map<string, LoadedContribution>();
  for (const plugin of plugins) {
    for (const info of plugin.registration.contributions) {
      const snapshot = plugin.version!.snapshots.get(info.namespace) ?? null;
      contributions.set(info.namespace, { plugin, info, snapshot });
    }
  }
  return {
    plugins,
    contributions,
    toolOwners: assignToolOwners(allPlugins, previous?.toolOwners),
    routeOwners: assignRouteOwners(allPlugins, previous?.routeOwners),
    missingGuards: allPlugins.filter((plugin) => plugin.missingGuardReason).map(({ spec }) => spec.name),
    approvals,
    pluginAccess,
    budgets,
    disabledEntries,
    agents,
    models,
    skills,
  };
}
