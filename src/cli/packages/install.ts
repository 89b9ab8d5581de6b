import { isPluginName, NAME_RULE, parsePluginConfig } from "../../launcher/config/plugin_config.ts";
import { computeIntegrityDigest } from "../../launcher/discovery/integrity.ts";
import {
  type ConfigEntries,
  findConfigEntry,
  findServerName,
  readConfigEntries,
  updateConfigEntries,
} from "./config_entries.ts";
import { formatGrantList, omitEmptyPermissions } from "./requested_permissions.ts";
import { recordCommandEvent } from "../events_task.ts";
import { APPLY_HINT, printLines, requireConsent, type Session } from "../session.ts";
import { addSnapshot, formatSnapshotPath, removeUnusedSnapshots } from "./snapshots.ts";
import { parseSource, type Source } from "./source.ts";
import { fetchDependencies, stagePackage } from "./staging.ts";
import { assertNoOrphanedCredentials, hasData, readDataSourceId, saveDataSourceId } from "./stored_data.ts";
import { validatePluginConfig } from "./validate_plugin.ts";
import { setYamlValue } from "./yaml_edit.ts";
import {
  describeConnectionSources,
  describeRequiredVariables,
  listConnectionConfigs,
  listNewConnectionNames,
  resolveConnections,
  writeConnections,
} from "./requested_connections.ts";
import { bindConnections } from "../../launcher/config/connections.ts";

interface InstallOptions {
  yes?: boolean;
  name?: string;
  inheritData?: boolean;
}

function assertNameAvailable(config: ConfigEntries, name: string): void {
  if (findServerName(config, name)) {
    throw new Error(`An MCP server is named "${name}". Install this plugin with --name.`);
  }
  if (!findConfigEntry(config, name)) return;
  throw new Error(
    `A plugin named "${name}" is in the config already. ` +
      `Use "bulkhead plugins upgrade ${name}", or install this one with --name.`,
  );
}

async function assertNoForeignData(
  { hostPaths }: Session,
  name: string,
  source: Source,
  newConnectionNames: string[],
): Promise<void> {
  const sourceId = readDataSourceId(hostPaths, name);
  if (sourceId === source.id) return;
  if (!await hasData(hostPaths, name)) {
    return await assertNoOrphanedCredentials(hostPaths, newConnectionNames);
  }
  const inheritAdvice = "give it to this plugin with --inherit-data";
  const renameAdvice = "leave it untouched by installing with --name";
  const advice = sourceId
    ? `, from ${sourceId}. Either:\n  ${renameAdvice},\n  ${inheritAdvice}`
    : `. Its source is not recorded. Either:\n  if this is the same plugin, ${inheritAdvice},\n  ${renameAdvice}`;
  throw new Error(
    `Data is stored under the name "${name}" by an earlier plugin${advice}, or\n` +
      `  delete it permanently with "bulkhead plugins remove ${name} --purge".`,
  );
}

/** Installs a package. It runs none of the package's code, and changes nothing before its last step. */
export async function installPlugin(
  session: Session,
  sourceText: string,
  options: InstallOptions,
): Promise<void> {
  const { hostPaths } = session;
  const source = parseSource(sourceText, Deno.cwd());
  const { directory, version, requested, ...staged } = await stagePackage(session, source);
  const name = options.name ?? staged.name;
  if (!isPluginName(name)) {
    throw new Error(
      `${JSON.stringify(name)} cannot be a plugin's name: use ${NAME_RULE}. --name gives it another.`,
    );
  }
  assertNameAvailable(await readConfigEntries(hostPaths), name);
  const resolved = await resolveConnections(hostPaths, directory, requested.connections);
  const connections = listConnectionConfigs(resolved);
  const pluginConfig = {
    ...parsePluginConfig({ name, use: "." }, directory),
    permissions: requested,
    configLocation: "plugin.json",
  };
  await validatePluginConfig(hostPaths, bindConnections(pluginConfig, connections));
  if (!options.inheritData) {
    await assertNoForeignData(session, name, source, listNewConnectionNames(resolved));
  }

  const grantLines = formatGrantList("It asks for permission to:", requested, connections);
  printLines(
    `${name} ${version}, from ${source.text}`,
    ...grantLines.length > 0 ? grantLines : ["It asks for no permissions."],
    ...describeConnectionSources(resolved),
  );
  if (!options.yes) await requireConsent(session, "Install it?");
  await fetchDependencies(session, directory);
  const integrity = await computeIntegrityDigest(directory);
  const permissions = omitEmptyPermissions(requested);

  await updateConfigEntries(hostPaths, async (current, save) => {
    session.signal.throwIfAborted();
    assertNameAvailable(current, name);
    try {
      const entry = {
        name,
        use: formatSnapshotPath(hostPaths, await addSnapshot(hostPaths, name, directory)),
        source: source.text,
        integrity,
        enabled: true,
        config: { enabled: true },
        ...grantLines.length > 0 && { permissions },
      };
      const text = setYamlValue(
        writeConnections(current, resolved),
        ["plugins", current.entries.length],
        entry,
      );
      await save(text);
      await saveDataSourceId(hostPaths, name, source.id);
    } finally {
      await removeUnusedSnapshots(hostPaths);
    }
  });
  await recordCommandEvent(hostPaths, { type: "plugin.install", plugin: name, detail: version });
  printLines(`Installed ${name} ${version}. ${APPLY_HINT}`, ...describeRequiredVariables(resolved));
}
