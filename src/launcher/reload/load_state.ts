/** The outcome of each plugin's last load, persisted in the home so that it outlives the server process. */
import { isAbsolute, join } from "node:path";
import { writeFileAtomically } from "../../lib/fs/atomic_write.ts";
import { createPrivateDirectory } from "../../lib/fs/directories.ts";
import { lockDirectory } from "../../lib/fs/directory_lock.ts";
import { containsPath, statPath } from "../../lib/fs/paths.ts";
import { isObject } from "../../lib/json/parse.ts";
import type { Deployment, PluginSpec, ToolSummary } from "../../protocol/deployment.ts";
import type { LoadOutcome } from "../../protocol/ipc/control.ts";
import type { Config } from "../config/load_config.ts";
import type { HostPaths } from "../config/paths.ts";
import { mayRegisterMiddleware } from "../discovery/middleware_scan.ts";

export interface StoredOutcome extends Pick<LoadOutcome, "failed" | "isGuard" | "denials"> {
  /** `PluginSpec.source` at that load. */
  source: string;
  /** From the last successful load. */
  tools: ToolSummary[];
}

/** By `PluginSpec.dataKey`: a config entry's name, or a loose extension's real path. */
type LoadState = Map<string, StoredOutcome>;

export function getLoadStatePath({ loadState }: HostPaths): string {
  return join(loadState, "outcomes.json");
}

function isToolSummary(value: unknown): value is ToolSummary {
  return isObject(value) &&
    [value.name, value.localName, value.group].every((field) => typeof field === "string");
}

function isStoredOutcome(value: unknown): value is StoredOutcome {
  return isObject(value) && typeof value.failed === "boolean" && typeof value.isGuard === "boolean" &&
    typeof value.source === "string" && Array.isArray(value.tools) && value.tools.every(isToolSummary);
}

/** Returns `undefined` if the file exists but is unreadable or corrupt. */
export function readLoadState(hostPaths: HostPaths): LoadState | undefined {
  try {
    const stored: unknown = JSON.parse(Deno.readTextFileSync(getLoadStatePath(hostPaths)));
    if (!isObject(stored) || !Object.values(stored).every(isStoredOutcome)) return undefined;
    return new Map(Object.entries(stored as Record<string, StoredOutcome>));
  } catch (error) {
    return error instanceof Deno.errors.NotFound ? new Map() : undefined;
  }
}

/** The entries of plugins that still exist but are not in `specs`, such as disabled ones. */
function listInactiveOutcomes(
  state: LoadState,
  { plugins }: Config,
  specs: PluginSpec[],
): [string, StoredOutcome][] {
  const activeKeys = new Set(specs.map(({ dataKey }) => dataKey));
  return [...state].filter(([key]) =>
    !activeKeys.has(key) && (isAbsolute(key) ? statPath(key) : plugins.some(({ name }) => name === key))
  );
}

/** What the gateway needs from earlier loads. Without a valid `state`, any loose extension may have been a guard. */
export function getLoadHistory(
  state: LoadState | undefined,
  config: Config,
  specs: PluginSpec[],
): Pick<Deployment, "previousGuards" | "inactiveTools" | "previousServerTools"> {
  const guardKeys = [...state ?? []].filter(([, { isGuard }]) => isGuard).map(([key]) => key);
  // A missing directory of extensions fails as one plugin, whose key is the parent of theirs.
  const wasGuard = ({ dataKey, scope }: PluginSpec) =>
    guardKeys.some((key) => containsPath(dataKey, key)) ||
    scope !== "record" && (!state || mayRegisterMiddleware(dataKey));
  return {
    previousGuards: specs.filter(wasGuard).map(({ name }) => name),
    inactiveTools: listInactiveOutcomes(state ?? new Map(), config, specs).flatMap(([, { tools }]) => tools),
    previousServerTools: specs.flatMap(({ mcpServer, dataKey }) =>
      mcpServer && state?.get(dataKey)?.tools || []
    ),
  };
}

/** Stores the outcomes of `specs`, and deletes those of plugins that no longer exist. */
export async function saveLoadState(
  config: Config,
  specs: PluginSpec[],
  outcomes: LoadOutcome[],
): Promise<void> {
  const { hostPaths } = config;
  await createPrivateDirectory(hostPaths.loadState);
  // Servers and chat sessions can share a home.
  using _lock = lockDirectory(hostPaths.loadState, "exclusive");
  const previous: LoadState = readLoadState(hostPaths) ?? new Map();
  const state = new Map(listInactiveOutcomes(previous, config, specs));
  for (const { name, dataKey, source } of specs) {
    const { failed, isGuard, tools, denials } = outcomes.find((outcome) => outcome.name === name)!;
    state.set(dataKey, {
      source,
      failed,
      isGuard,
      denials,
      tools: tools ?? previous.get(dataKey)?.tools ?? [],
    });
  }
  await writeFileAtomically(getLoadStatePath(hostPaths), JSON.stringify(Object.fromEntries(state)));
}

/** Stores or deletes the outcome of one entry. A corrupt file stays, because it makes missing guards fail closed. */
export async function saveOutcome(
  hostPaths: HostPaths,
  name: string,
  outcome?: StoredOutcome,
): Promise<void> {
  await createPrivateDirectory(hostPaths.loadState);
  using _lock = lockDirectory(hostPaths.loadState, "exclusive");
  const state = readLoadState(hostPaths);
  if (!state) return;
  if (outcome) state.set(name, outcome);
  else state.delete(name);
  await writeFileAtomically(getLoadStatePath(hostPaths), JSON.stringify(Object.fromEntries(state)));
}
