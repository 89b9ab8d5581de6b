import { computeIntegrityDigest } from "../../launcher/discovery/integrity.ts";
import { readManifest } from "../../launcher/discovery/manifest.ts";
import { statPath } from "../../lib/fs/paths.ts";
import { APPLY_HINT, printLines, type Session } from "../session.ts";
import { readConfigEntries, requireConfigEntry } from "./config_entries.ts";
import { readPreviousSnapshot } from "./previous_snapshot.ts";
import { replaceVersion } from "./replace_version.ts";
import { getRequestedPermissions } from "./requested_permissions.ts";

/** Restores the snapshot that the last upgrade or rollback replaced. It reads nothing from the package's source. */
export async function rollBackPlugin(session: Session, nameArgument: string, yes: boolean): Promise<void> {
  const { hostPaths } = session;
  const entry = requireConfigEntry(await readConfigEntries(hostPaths), nameArgument);
  const { name } = entry;
  if (!entry.source) {
    throw new Error(
      `${name} was not installed by "bulkhead plugins install", so it has no previous version.`,
    );
  }
  const advice = `To fetch an earlier version, run "bulkhead plugins upgrade ${name} SOURCE".`;
  const previous = readPreviousSnapshot(hostPaths, entry);
  if (!previous) throw new Error(`${name} has no previous version: only an upgrade keeps one. ${advice}`);
  const { directory, integrity, source } = previous;
  if (!statPath(directory)) {
    throw new Error(`The previous snapshot of ${name} is missing: ${directory}. ${advice}`);
  }
  if (await computeIntegrityDigest(directory) !== integrity) {
    throw new Error(`The previous snapshot of ${name} fails its integrity check: ${directory}. ${advice}`);
  }
  // Only a package with a manifest can be installed, and the digest shows that its files are unchanged.
  const manifest = readManifest(directory)!;
  const { version } = manifest;
  await replaceVersion(session, entry, {
    operation: "rollback",
    yes,
    directory,
    version,
    integrity,
    source,
    requested: getRequestedPermissions(manifest),
    getSnapshot: () => Promise.resolve(directory),
  });
  printLines(`Rolled back ${name} to ${version}. Its stored data is unchanged. ${APPLY_HINT}`);
}
