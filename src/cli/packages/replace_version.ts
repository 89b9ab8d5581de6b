/** The steps that `plugins upgrade` and `plugins rollback` share. */
import { dirname, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { PluginConfig } from "../../launcher/config/plugin_config.ts";
import { matchesIntegrity } from "../../launcher/discovery/integrity.ts";
import { getErrorMessage } from "../../lib/errors.ts";
import { toSnakeCase } from "../../lib/text/case.ts";
import type { Permissions } from "../../protocol/deployment.ts";
import { recordCommandEvent } from "../events_task.ts";
import { printLines, requireConsent, type Session } from "../session.ts";
import { type PluginConfigEntry, requireConfigEntry, updateConfigEntries } from "./config_entries.ts";
import { describeChanges, readPackageVersion } from "./describe_changes.ts";
import { dryRunPlugin } from "./dry_run.ts";
import { validatePluginConfig } from "./validate_plugin.ts";
import { readPreviousFile, savePreviousSnapshot, type Snapshot } from "./previous_snapshot.ts";
import { BOOLEAN_KINDS, formatGrantList, LIST_KINDS, subtractPermissions } from "./requested_permissions.ts";
import { formatSnapshotPath, removeUnusedSnapshots } from "./snapshots.ts";
import { fetchDependencies } from "./staging.ts";
import { assertNoOrphanedCredentials } from "./stored_data.ts";
import { setYamlValue } from "./yaml_edit.ts";
import {
  describeConnectionSources,
  describeRequiredVariables,
  listConnectionConfigs,
  listNewConnectionNames,
  resolveConnections,
  type ResolvedConnection,
  writeConnections,
} from "./requested_connections.ts";
import { bindConnections } from "../../launcher/config/connections.ts";

/** The version that replaces an entry's current one. */
interface Replacement extends Snapshot {
  operation: "upgrade" | "rollback";
  yes: boolean;
  version: string;
  requested: Permissions;
  /** Returns the path of its snapshot in the home. It is called with the home locked. */
  getSnapshot(): Promise<string>;
}

function mergePermissions(current: Permissions, extra: Permissions): Permissions {
  const lists = LIST_KINDS.map((kind) => [kind, [...current[kind], ...extra[kind]]]);
  const booleans = BOOLEAN_KINDS.map((kind) => [kind, current[kind] || extra[kind]]);
  return Object.fromEntries([...lists, ...booleans]);
}

/** Appends to each list, so that the operator's own items keep their formatting. */
function writeGrants(text: string, index: number, current: Permissions, granted: Permissions): string {
  const keyPath = ["plugins", index, "permissions"];
  for (const kind of LIST_KINDS) {
    for (let itemIndex = current[kind].length; itemIndex < granted[kind].length; itemIndex++) {
      text = setYamlValue(text, [...keyPath, kind, itemIndex], granted[kind][itemIndex]);
    }
  }
  for (const kind of BOOLEAN_KINDS) {
    if (granted[kind] !== current[kind]) text = setYamlValue(text, [...keyPath, toSnakeCase(kind)], true);
  }
  return text;
}

/** Returns the grants of the new version. Only an interactive confirmation adds to them. */
async function confirmGrants(
  session: Session,
  config: PluginConfig,
  requested: Permissions,
  { operation, yes }: Replacement,
  resolved: ResolvedConnection[],
) {
  const connections = listConnectionConfigs(resolved);
  const extra = subtractPermissions(requested, config.permissions);
  const addedLines = formatGrantList("It asks for more than it is granted, to:", extra, connections);
  addedLines.push(
    ...describeConnectionSources(
      resolved.filter(({ connection }) => extra.connections.includes(connection.name)),
    ),
  );
  const unusedLines = formatGrantList(
    "It does not ask for these grants, which stay:",
    subtractPermissions(config.permissions, requested),
    connections,
  );
  if (addedLines.length + unusedLines.length > 0) printLines(...unusedLines, ...addedLines);
  if (!yes) await requireConsent(session, operation === "upgrade" ? "Upgrade it?" : "Roll it back?");
  if (addedLines.length === 0) return config.permissions;
  if (!yes && await session.confirm("Also grant what it asks for?")) {
    return mergePermissions(config.permissions, extra);
  }
  const reason = yes ? ", since --yes never widens a grant" : "";
  printLines(`Those are not granted${reason}. Add them at ${config.configLocation} if you agree.`);
  return config.permissions;
}

/** A rollback would refuse a modified snapshot, so its predecessor is kept instead. */
async function chooseSnapshotToKeep(
  { path, integrity, source }: PluginConfig,
): Promise<Snapshot | undefined> {
  if (integrity && source && await matchesIntegrity(path, integrity)) {
    return { directory: path, integrity, source };
  }
  const previous = readPreviousFile(path);
  return previous && { ...previous, directory: join(dirname(path), previous.id) };
}

/** Shows the differences, asks, test-loads `replacement`, and then points `entry` to it. */
export async function replaceVersion(
  session: Session,
  entry: PluginConfigEntry,
  replacement: Replacement,
): Promise<void> {
  const { hostPaths } = session;
  const { operation, directory, version, integrity, source, requested } = replacement;
  const oldConfig = entry.parse();
  const { name, exportName } = oldConfig;
  const oldVersion = readPackageVersion(oldConfig.path) ?? "(unreadable)";
  const heading = `${name} ${oldVersion} → ${version}, from ${source}`;
  printLines(heading, ...await describeChanges(oldConfig.path, directory));
  const resolved = await resolveConnections(hostPaths, directory, [
    ...oldConfig.permissions.connections,
    ...requested.connections,
  ]);
  const permissions = await confirmGrants(session, oldConfig, requested, replacement, resolved);
  const granted = resolved.filter(({ connection }) => permissions.connections.includes(connection.name));
  const pluginConfig = bindConnections(
    { ...oldConfig, path: directory, integrity, permissions },
    listConnectionConfigs(granted),
  );
  await validatePluginConfig(hostPaths, pluginConfig);
  await assertNoOrphanedCredentials(hostPaths, listNewConnectionNames(granted));
  await fetchDependencies(session, directory);
  if (oldConfig.enabled) {
    await session.runStep("Trying it in a sandbox", () => dryRunPlugin(session, pluginConfig)).catch(
      (error) => {
        const outcome = operation === "upgrade" ? "The old version stays." : "The current version stays.";
        throw new Error(`${getErrorMessage(error)}\n${outcome}`);
      },
    );
  } else printLines("It is disabled, so it was not tried in a sandbox.");

  await updateConfigEntries(hostPaths, async (current, save) => {
    session.signal.throwIfAborted();
    const { index, raw } = requireConfigEntry(current, name);
    if (!isDeepStrictEqual(raw, entry.raw)) {
      throw new Error(`The config entry of ${name} changed during the ${operation}. Try again.`);
    }
    try {
      const snapshot = await replacement.getSnapshot();
      const previous = await chooseSnapshotToKeep(oldConfig);
      // The directories differ after the entry is renamed, or its `use` is set to a path outside the home.
      if (previous && previous.directory !== snapshot && dirname(previous.directory) === dirname(snapshot)) {
        await savePreviousSnapshot(snapshot, previous);
      }
      const use = formatSnapshotPath(hostPaths, snapshot) + (exportName ? `:${exportName}` : "");
      let text = writeGrants(writeConnections(current, granted), index, oldConfig.permissions, permissions);
      for (
        const [key, value] of Object.entries({ use, integrity, ...source !== entry.source && { source } })
      ) {
        text = setYamlValue(text, ["plugins", index, key], value);
      }
      await save(text);
    } finally {
      await removeUnusedSnapshots(hostPaths);
    }
  });
  for (const line of describeRequiredVariables(granted)) printLines(line);
  await recordCommandEvent(hostPaths, {
    type: `plugin.${operation}`,
    plugin: name,
    detail: `${oldVersion} → ${version}`,
  });
}
