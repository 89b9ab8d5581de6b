/** Describes the differences between two versions of a package. */
import { hashFiles } from "../../launcher/discovery/integrity.ts";
import { readLock } from "./npm/lock.ts";
import { readManifest } from "../../launcher/discovery/manifest.ts";
import { statPath, tryRead } from "../../lib/fs/paths.ts";

const MAX_LISTED_NAMES = 12;

/** Returns `undefined` for a corrupt snapshot, which can still be listed and replaced. */
export function readPackageVersion(path: string): string | undefined {
  return tryRead(readManifest, path)?.version;
}

const listLockedPackages = (path: string) => new Set(Object.keys(tryRead(readLock, path)?.npm ?? {}));

function formatNameList(label: string, names: Iterable<string>): string[] {
  const allNames = [...names];
  const overflowText = allNames.length > MAX_LISTED_NAMES
    ? ` and ${allNames.length - MAX_LISTED_NAMES} more`
    : "";
  return allNames.length > 0
    ? [`  ${label}: ${allNames.slice(0, MAX_LISTED_NAMES).join(", ")}${overflowText}`]
    : [];
}

export async function describeChanges(oldDirectory: string, newDirectory: string): Promise<string[]> {
  const before = statPath(oldDirectory) ? await hashFiles(oldDirectory) : new Map<string, string>();
  const after = await hashFiles(newDirectory);
  const oldPackages = listLockedPackages(oldDirectory);
  const newPackages = listLockedPackages(newDirectory);
  return [
    ...formatNameList("Files added", after.keys().filter((path) => !before.has(path))),
    ...formatNameList(
      "Files changed",
      after.keys().filter((path) => before.has(path) && before.get(path) !== after.get(path)),
    ),
    ...formatNameList("Files removed", before.keys().filter((path) => !after.has(path))),
    ...formatNameList("Dependencies added", newPackages.difference(oldPackages)),
    ...formatNameList("Dependencies removed", oldPackages.difference(newPackages)),
  ];
}
