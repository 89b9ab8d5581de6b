import type { HostPaths } from "../../launcher/config/paths.ts";
import { recordCommandEvent } from "../events_task.ts";
import { APPLY_HINT, printLines } from "../session.ts";
import { requireConfigEntry, updateConfigEntries } from "./config_entries.ts";
import { isVariable } from "./list_plugins.ts";
import { setYamlValue } from "./yaml_edit.ts";

export function setPluginEnabled(
  hostPaths: HostPaths,
  nameArgument: string,
  enabled: boolean,
): Promise<void> {
  return updateConfigEntries(hostPaths, async (current, save) => {
    const { name, index, raw } = requireConfigEntry(current, nameArgument);
    if ((raw.enabled ?? true) !== enabled) {
      await save(setYamlValue(current.text, ["plugins", index, "enabled"], enabled));
      await recordCommandEvent(hostPaths, {
        type: enabled ? "plugin.enable" : "plugin.disable",
        plugin: name,
      });
    }
    const variableNote = isVariable(raw.enabled) ? `, and no longer follows ${raw.enabled}` : "";
    printLines(`${name} is ${enabled ? "enabled" : "disabled"}${variableNote}. ${APPLY_HINT}`);
  });
}
