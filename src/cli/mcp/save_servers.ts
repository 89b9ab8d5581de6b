/** Writes new entries of `mcp_servers:`, with their connections, in one replacement of the config. */
import type { HostPaths } from "../../launcher/config/paths.ts";
import { saveOutcome } from "../../launcher/reload/load_state.ts";
import type { JsonObject } from "../../lib/json/parse.ts";
import { getPackageName } from "../../protocol/mcp_server.ts";
import { recordCommandEvent } from "../events_task.ts";
import {
  type ConfigEntries,
  findConfigEntry,
  findServerName,
  updateConfigEntries,
} from "../packages/config_entries.ts";
import { writeConnection } from "../packages/requested_connections.ts";
import {
  assertNoOrphanedCredentials,
  hasData,
  readDataSourceId,
  saveDataSourceId,
} from "../packages/stored_data.ts";
import { setYamlValue } from "../packages/yaml_edit.ts";
import { printLines, type Session } from "../session.ts";
import { fillUnsetVariables, type ServerDraft } from "./server_draft.ts";
import type { Trial } from "./try_server.ts";

export interface TriedDraft {
  draft: ServerDraft;
  /** Absent if the server was not started. */
  trial?: Trial;
}

/** The entry's package or command, or its URL's origin, since the rest of a URL may contain a key. */
export function describeSource({ package: specifier, command, url }: JsonObject): string {
  return String(specifier ?? command ?? URL.parse(String(url))?.origin ?? String(url).split(/[/?]/)[0]);
}

/** The same for every version of the server. */
export function getSourceId(entry: JsonObject): string {
  const source = describeSource(entry);
  return /^npm:./.test(source) ? `npm:${getPackageName(source)}` : source;
}

export function assertNameAvailable(config: ConfigEntries, name: string): void {
  if (findConfigEntry(config, name)) {
    throw new Error(`A plugin is named "${name}". Give the server another name.`);
  }
  if (!findServerName(config, name)) return;
  throw new Error(
    `A server named "${name}" is in the config already. "bulkhead mcp remove ${name}" removes it.`,
  );
}

export async function assertNoForeignData(
  hostPaths: HostPaths,
  { name, entry, connections }: ServerDraft,
): Promise<void> {
  if (readDataSourceId(hostPaths, name) === getSourceId(entry)) return;
  if (!await hasData(hostPaths, name)) {
    return await assertNoOrphanedCredentials(hostPaths, Object.keys(connections));
  }
  throw new Error(
    `Data is stored under the name "${name}" by another plugin or server. ` +
      `Use another name, or delete the data permanently with "bulkhead mcp remove ${name} --purge".`,
  );
}

function writeDrafts(current: ConfigEntries, drafts: ServerDraft[]): string {
  let { text } = current;
  for (const { name, entry, connections } of drafts) {
    assertNameAvailable(current, name);
    for (const [connectionName, definition] of Object.entries(connections)) {
      text = writeConnection(current, text, connectionName, definition);
    }
    text = setYamlValue(text, ["mcp_servers", name], entry);
  }
  return text;
}

function describeSavedDraft(draft: ServerDraft): string[] {
  const { name, entry, variableHints, notes } = draft;
  const variables = new Set([...Object.keys(variableHints), ...fillUnsetVariables(draft).unsetNames]);
  const isDisabled = entry.enabled === false;
  const details = [
    ...notes,
    ...[...variables].map((variable) =>
      `Start Bulkhead with ${variable} set${variableHints[variable] ? ` to ${variableHints[variable]}` : ""}.`
    ),
    ...isDisabled ? [`"bulkhead mcp enable ${name}" tries it and turns it on.`] : [],
  ];
  return [
    `Added ${name}${isDisabled ? ", disabled" : ""}: ${describeSource(entry)}`,
    ...details.map((line) => `  ${line}`),
  ];
}

export async function saveDrafts({ hostPaths, signal }: Session, triedDrafts: TriedDraft[]): Promise<void> {
  await updateConfigEntries(hostPaths, async (current, save) => {
    signal.throwIfAborted();
    await save(writeDrafts(current, triedDrafts.map(({ draft }) => draft)));
  });
  for (const { draft, trial } of triedDrafts) {
    const { name, entry } = draft;
    await saveDataSourceId(hostPaths, name, getSourceId(entry));
    await saveOutcome(hostPaths, name, trial?.outcome);
    await recordCommandEvent(hostPaths, {
      type: "plugin.install",
      plugin: name,
      detail: describeSource(entry),
    });
    printLines(...describeSavedDraft(draft));
  }
}
