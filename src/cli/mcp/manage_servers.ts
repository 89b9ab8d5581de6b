/** `mcp list`, `enable`, `disable` and `remove`. Only `enable` runs a server or needs its variables. */
import type { HostPaths } from "../../launcher/config/paths.ts";
import { isPluginName } from "../../launcher/config/plugin_config.ts";
import { booleanSchema, parseValue } from "../../launcher/config/values.ts";
import { readLoadState, saveOutcome, type StoredOutcome } from "../../launcher/reload/load_state.ts";
import { isObject, type JsonObject } from "../../lib/json/parse.ts";
import { formatTable } from "../../lib/text/table.ts";
import { recordCommandEvent } from "../events_task.ts";
import {
  type ConfigEntries,
  findConfigEntry,
  findServerName,
  readConfigEntries,
  updateConfigEntries,
} from "../packages/config_entries.ts";
import { isVariable } from "../packages/list_plugins.ts";
import { warnOfUnmatchedReferences } from "../packages/remove_plugin.ts";
import { hasData, purgeData, saveDataSourceId } from "../packages/stored_data.ts";
import { removeYamlKey, setYamlValue } from "../packages/yaml_edit.ts";
import { APPLY_HINT, printLines, type Session } from "../session.ts";
import { describeSource, getSourceId } from "./save_servers.ts";
import { assertVariablesSet, createDraft } from "./server_draft.ts";
import { describeOutcome, tryServer } from "./try_server.ts";

const toEntry = (raw: unknown): JsonObject => isObject(raw) ? raw : {};

function requireServer(config: ConfigEntries, nameArgument: string): { name: string; entry: JsonObject } {
  const name = findServerName(config, nameArgument);
  if (!name) {
    throw new Error(`No MCP server is named "${nameArgument}". "bulkhead mcp list" shows the names.`);
  }
  return { name, entry: toEntry(config.mcpServers[name]) };
}

function describeState(name: string, { enabled }: JsonObject, outcome?: StoredOutcome): string {
  if (isVariable(enabled)) return `set by ${enabled}${outcome?.failed ? ", failed to load" : ""}`;
  if (!parseValue(booleanSchema, enabled ?? true, ["mcp_servers", name, "enabled"])) return "disabled";
  return outcome ? outcome.failed ? "failed to load" : "enabled" : "not loaded yet";
}

/** Tools and denials are those of each server's last load or trial. */
export async function printServers(hostPaths: HostPaths): Promise<void> {
  const { mcpServers } = await readConfigEntries(hostPaths);
  const loadState = readLoadState(hostPaths);
  const rows = [["NAME", "FORM", "STATE", "TOOLS", "SOURCE"]];
  const details: string[] = [];
  for (const [name, raw] of Object.entries(mcpServers)) {
    const entry = toEntry(raw);
    const stored = loadState?.get(name);
    // After a change of version, the outcome describes other code.
    const outcome = /^npm:[^$]*$/.test(`${entry.package}`) && entry.package !== stored?.source
      ? undefined
      : stored;
    const form = ["package", "command", "url"].find((key) => key in entry);
    const toolCount = `${outcome?.tools.length ?? "-"}`;
    rows.push([
      name,
      form ?? "-",
      describeState(name, entry, outcome),
      toolCount,
      form ? describeSource(entry) : "-",
    ]);
    const lines = outcome ? describeOutcome(outcome) : [];
    if (lines.length > 0) details.push("", name, ...lines);
  }
  console.log(formatTable(rows));
  if (details.length > 0) printLines(...details);
}

export async function setServerEnabled(
  hostPaths: HostPaths,
  nameArgument: string,
  enabled: boolean,
): Promise<void> {
  await updateConfigEntries(hostPaths, async (current, save) => {
    const { name, entry } = requireServer(current, nameArgument);
    if (isVariable(entry.enabled)) {
      throw new Error(`${name} is turned on and off by ${entry.enabled}. Set that.`);
    }
    await save(setYamlValue(current.text, ["mcp_servers", name, "enabled"], enabled));
    await recordCommandEvent(hostPaths, { type: enabled ? "plugin.enable" : "plugin.disable", plugin: name });
    printLines(`${enabled ? "Enabled" : "Disabled"} ${name}. ${APPLY_HINT}`);
  });
}

/** Enables the server if it starts. */
export async function enableServer(session: Session, nameArgument: string): Promise<void> {
  const { hostPaths } = session;
  const { name, entry } = requireServer(await readConfigEntries(hostPaths), nameArgument);
  const draft = createDraft(name, entry);
  assertVariablesSet(draft);
  const trial = await tryServer(session, draft, false);
  if (trial?.error) {
    throw new Error(`Nothing was changed. Correct mcp_servers.${name} in ${hostPaths.configFile}.`);
  }
  await setServerEnabled(hostPaths, name, true);
  await saveOutcome(hostPaths, name, trial?.outcome);
}

/** With `purge`, also deletes what the server stored, even if its entry was removed earlier. */
export function removeServer(hostPaths: HostPaths, nameArgument: string, purge: boolean): Promise<void> {
  return updateConfigEntries(hostPaths, async (current, save) => {
    const hasOrphanedData = purge && isPluginName(nameArgument) && !findServerName(current, nameArgument) &&
      !findConfigEntry(current, nameArgument) && await hasData(hostPaths, nameArgument);
    const { name, entry } = hasOrphanedData ? { name: nameArgument } : requireServer(current, nameArgument);
    if (entry) {
      await save(removeYamlKey(current.text, "mcp_servers", name));
      if (isPluginName(name)) await saveDataSourceId(hostPaths, name, getSourceId(entry));
      await recordCommandEvent(hostPaths, { type: "plugin.remove", plugin: name });
      printLines(`Removed ${name}. ${APPLY_HINT}`);
      warnOfUnmatchedReferences(hostPaths, current, name);
    }
    if (!purge || !isPluginName(name)) {
      return printLines(`Its connections stay, and its data until "bulkhead mcp remove ${name} --purge".`);
    }
    await purgeData(hostPaths, name);
    await recordCommandEvent(hostPaths, { type: "plugin.purge", plugin: name });
    printLines(`Deleted the data of ${name}.`);
  });
}
