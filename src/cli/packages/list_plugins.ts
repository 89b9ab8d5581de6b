/** `plugins list`. It runs no plugin code, and tolerates missing or corrupt plugin files. */
import type { HostPaths } from "../../launcher/config/paths.ts";
import { booleanSchema, parseValue } from "../../launcher/config/values.ts";
import { matchesIntegrity } from "../../launcher/discovery/integrity.ts";
import { readLoadState } from "../../launcher/reload/load_state.ts";
import { statPath } from "../../lib/fs/paths.ts";
import { type PluginConfigEntry, readConfigEntries } from "./config_entries.ts";
import { readPackageVersion } from "./describe_changes.ts";

export const isVariable = (value: unknown) => String(value).startsWith("$");

async function describeState(
  { raw, path, integrity, index }: PluginConfigEntry,
  hasFailed: boolean,
): Promise<string> {
  const enabled = raw.enabled ?? true;
  const state = isVariable(enabled)
    ? `set by ${enabled}${hasFailed ? ", failed to load" : ""}`
    : parseValue(booleanSchema, enabled, ["plugins", index, "enabled"])
    ? hasFailed ? "failed to load" : "enabled"
    : "disabled";
  if (!statPath(path)) return `${state}, files missing`;
  return integrity && !await matchesIntegrity(path, integrity) ? `${state}, files changed` : state;
}

/** Returns a header row, and one row for each entry. */
export async function listPlugins(hostPaths: HostPaths): Promise<string[][]> {
  const { entries } = await readConfigEntries(hostPaths);
  const loadState = readLoadState(hostPaths);
  const hasFailed = ({ name, use }: PluginConfigEntry) => {
    const outcome = loadState?.get(name);
    // After an upgrade, the outcome describes other code.
    return outcome?.source === use && outcome.failed;
  };
  const rows = entries.map(async (entry) => [
    entry.name,
    readPackageVersion(entry.path) ?? "-",
    await describeState(entry, hasFailed(entry)),
    entry.source ?? entry.use,
  ]);
  return [["NAME", "VERSION", "STATE", "SOURCE"], ...await Promise.all(rows)];
}
