import { dirname } from "node:path";
import { computeIntegrityDigest, matchesIntegrity } from "../../launcher/discovery/integrity.ts";
import { APPLY_HINT, printLines, type Session } from "../session.ts";
import { type PluginConfigEntry, readConfigEntries, requireConfigEntry } from "./config_entries.ts";
import { replaceVersion } from "./replace_version.ts";
import { addSnapshot } from "./snapshots.ts";
import { parseSource, type Source } from "./source.ts";
import { stagePackage } from "./staging.ts";

function resolveUpgradeSource(
  { hostPaths }: Session,
  { name, source }: PluginConfigEntry,
  sourceArgument?: string,
): Source {
  if (!source) {
    throw new Error(`${name} was not installed by "bulkhead plugins install", so it has no source.`);
  }
  const recorded = parseSource(source, dirname(hostPaths.configFile));
  const requestedSource = sourceArgument === undefined ? recorded : parseSource(sourceArgument, Deno.cwd());
  if (requestedSource.id === recorded.id) return requestedSource;
  throw new Error(
    `${name} comes from ${recorded.id}, and an upgrade would give its data and config to another source. ` +
      "Remove it, then install the other.",
  );
}

/** Replaces a plugin's snapshot with the newest from its source, or with the version that `sourceArgument` names. */
export async function upgradePlugin(
  session: Session,
  nameArgument: string,
  sourceArgument: string | undefined,
  yes: boolean,
) {
  const { hostPaths } = session;
  const entry = requireConfigEntry(await readConfigEntries(hostPaths), nameArgument);
  const source = resolveUpgradeSource(session, entry, sourceArgument);
  const oldConfig = entry.parse();
  const { name } = oldConfig;
  const { directory, version, requested } = await stagePackage(session, source);
  const integrity = await computeIntegrityDigest(directory);
  if (
    integrity === oldConfig.integrity && source.text === oldConfig.source &&
    await matchesIntegrity(oldConfig.path, integrity)
  ) {
    return printLines(`${name} ${version} is up to date.`);
  }

  await replaceVersion(session, entry, {
    operation: "upgrade",
    yes,
    directory,
    version,
    integrity,
    source: sourceArgument === undefined ? oldConfig.source! : source.text,
    requested,
    getSnapshot: () => addSnapshot(hostPaths, name, directory),
  });
  printLines(`Upgraded ${name} to ${version}. ${APPLY_HINT}`);
}
