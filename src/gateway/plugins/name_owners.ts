/** Decides which plugin owns each name passed to `registerTool`, and each prefix of `registerBackendRoute`. */
import type { Registration } from "../../protocol/registration/types.ts";
import type { ManagedPlugin } from "./managed_plugin.ts";

/** Per plugin. Bounds the memory of a plugin that registers different names after each restart. */
const MAX_RESERVED_NAMES = 1024;

/** The owning plugin's name, by tool name or prefix. */
type Owners = ReadonlyMap<string, string>;

/**
 * Names from a version's first `install` have priority, in source order. Any other registration gets only a name
 * without an owner. A name stays reserved while its owner is in the deployment, so that no other plugin acquires it
 * while the owner restarts or reloads.
 */
function assignOwners(
  plugins: readonly ManagedPlugin[],
  previousOwners: Owners,
  listNames: (registration: Registration) => string[],
): Map<string, string> {
  const owners = new Map<string, string>();
  for (const { spec, version } of plugins) {
    for (const name of version ? listNames(version.initialRegistration) : []) {
      owners.getOrInsert(name, spec.name);
    }
  }
  const previousNames = Map.groupBy(previousOwners.keys(), (name) => previousOwners.get(name));
  for (const { spec, registration } of plugins) {
    const registered = new Set(listNames(registration));
    let reservedCount = 0;
    for (const name of previousNames.get(spec.name) ?? []) {
      if (registered.has(name) || ++reservedCount <= MAX_RESERVED_NAMES) owners.getOrInsert(name, spec.name);
    }
  }
  for (const { spec, registration } of plugins) {
    for (const name of listNames(registration)) owners.getOrInsert(name, spec.name);
  }
  return owners;
}

export function assignToolOwners(
  plugins: readonly ManagedPlugin[],
  previousOwners: Owners = new Map(),
): Owners {
  // A server's names start with its own, so a plugin that registers one of them does not get it.
  const serversFirst = plugins.toSorted((a, b) => Number(!a.spec.mcpServer) - Number(!b.spec.mcpServer));
  return assignOwners(serversFirst, previousOwners, ({ tools }) => tools.map(({ name }) => name));
}

/**
 * The longest prefix wins a path, so a late prefix also gets no owner if it is inside another plugin's, unless it
 * was owned before and the outer one is late too.
 */
export function assignRouteOwners(
  plugins: readonly ManagedPlugin[],
  previousOwners: Owners = new Map(),
): Owners {
  const listPrefixes = ({ routes }: Registration) => routes.map(({ prefix }) => prefix);
  const owners = assignOwners(plugins, previousOwners, listPrefixes);
  const initialPrefixes = new Set(
    plugins.flatMap(({ version }) => version ? listPrefixes(version.initialRegistration) : []),
  );
  const isTakeover = (prefix: string, owner: string) =>
    !initialPrefixes.has(prefix) && [...prefix.matchAll(/\//g)].some(({ index }) => {
      const outer = prefix.slice(0, index + 1);
      return (owners.get(outer) ?? owner) !== owner &&
        (initialPrefixes.has(outer) || previousOwners.get(prefix) !== owner);
    });
  return new Map([...owners].filter(([prefix, owner]) => !isTakeover(prefix, owner)));
}
