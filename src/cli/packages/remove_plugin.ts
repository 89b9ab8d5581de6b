import type { HostPaths } from "../../launcher/config/paths.ts";
import { isPluginName } from "../../launcher/config/plugin_config.ts";
import { readLoadState } from "../../launcher/reload/load_state.ts";
import { isObject } from "../../lib/json/parse.ts";
import { STANDARD_TOOL_GROUPS } from "../../protocol/deployment.ts";
import { recordCommandEvent } from "../events_task.ts";
import { APPLY_HINT, printLines } from "../session.ts";
import {
  type ConfigEntries,
  findConfigEntry,
  findServerName,
  requireConfigEntry,
  updateConfigEntries,
} from "./config_entries.ts";
import { removeUnusedSnapshots } from "./snapshots.ts";
import { hasData, purgeData, readDataSourceId, saveDataSourceId } from "./stored_data.ts";
import { removeYamlItem } from "./yaml_edit.ts";

const isListedIn = (list: unknown, name: string) => Array.isArray(list) && list.includes(name);

/** A name in `approve` or `tool_groups` that matches no tool makes the next reload or start fail. */
export function warnOfUnmatchedReferences(
  hostPaths: HostPaths,
  { entries, mcpServers, agents }: ConfigEntries,
  removedName: string,
): void {
  const tools = readLoadState(hostPaths)?.get(removedName)?.tools ?? [];
  const printWarning = (location: string, name: string, kind: "tool" | "tool group") =>
    printLines(
      `${location} lists "${name}", a ${kind} of ${removedName}. ` +
        `Unless another plugin has that ${kind}, delete the name first, or the reload is refused.`,
    );
  const rawEntries = [...entries.map(({ name, raw }) => [name, raw] as const), ...Object.entries(mcpServers)];
  for (const [name, raw] of rawEntries) {
    if (name === removedName || !isObject(raw)) continue;
    for (const tool of tools) {
      if (isListedIn(raw.approve, tool.name)) printWarning(`approve of "${name}"`, tool.name, "tool");
    }
  }
  const groups = new Set(tools.map(({ group }) => group)).difference(new Set(STANDARD_TOOL_GROUPS));
  for (const [name, agent] of Object.entries(isObject(agents) ? agents : {})) {
    for (const group of groups) {
      if (isObject(agent) && isListedIn(agent.tool_groups, group)) {
        printWarning(`agents.${name}.tool_groups`, group, "tool group");
      }
    }
  }
}

/** With `purge`, also deletes what the plugin stored, even if its entry was removed earlier. */
export function removePlugin(hostPaths: HostPaths, nameArgument: string, purge: boolean): Promise<void> {
  return updateConfigEntries(hostPaths, async (current, save) => {
    const hasOrphanedData = purge && !findConfigEntry(current, nameArgument) && isPluginName(nameArgument) &&
      !findServerName(current, nameArgument) &&
      (readDataSourceId(hostPaths, nameArgument) !== undefined || await hasData(hostPaths, nameArgument));
    const entry = hasOrphanedData ? undefined : requireConfigEntry(current, nameArgument);
    const name = entry?.name ?? nameArgument;
    if (entry) {
      await save(removeYamlItem(current.text, "plugins", entry.index));
      // An installed plugin's source was saved at install.
      if (!entry.source) await saveDataSourceId(hostPaths, name, entry.path);
      await recordCommandEvent(hostPaths, { type: "plugin.remove", plugin: name });
      printLines(`Removed ${name}. ${APPLY_HINT}`);
      warnOfUnmatchedReferences(hostPaths, current, name);
    }
    if (purge) {
      await purgeData(hostPaths, name);
      await recordCommandEvent(hostPaths, { type: "plugin.purge", plugin: name });
    }
    await removeUnusedSnapshots(hostPaths);
    printLines(
      purge
        ? `Deleted the data of ${name}.`
        : `Its data stays until "bulkhead plugins remove ${name} --purge".`,
    );
  });
}
