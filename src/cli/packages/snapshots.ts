/** Installed copies of packages, at `plugins/<name>/<id>` in the home. A snapshot is immutable. */
import { rm } from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import type { HostPaths } from "../../launcher/config/paths.ts";
import { NON_SOURCE_PATH } from "../../launcher/discovery/file_names.ts";
import { createPrivateDirectory, listDirectory } from "../../lib/fs/directories.ts";
import { isDirectoryLocked, removeDirectory } from "../../lib/fs/directory_lock.ts";
import { containsPath, resolveRealPath, statPath } from "../../lib/fs/paths.ts";
import { computeShortHash } from "../../lib/json/short_hash.ts";
import { MIB } from "../../lib/units.ts";
import { readConfigEntries } from "./config_entries.ts";
import { PREVIOUS_SUFFIX, readPreviousFile } from "./previous_snapshot.ts";

const MAX_FILES = 20_000;
const MAX_MIB = 256;

/** Copies a package into the empty directory `destination`. `source` is a real path. */
export async function copyPackage(source: string, destination: string): Promise<void> {
  let fileCount = 0;
  let byteCount = 0;
  async function copyEntry(name: string): Promise<void> {
    const [path, copyPath] = [join(source, name), join(destination, name)];
    const info = await Deno.lstat(path);
    if (++fileCount > MAX_FILES || (byteCount += info.isFile ? info.size : 0) > MAX_MIB * MIB) {
      throw new Error(`A package may contain at most ${MAX_FILES} files and ${MAX_MIB} MiB.`);
    }
    if (info.isDirectory) {
      await Deno.mkdir(copyPath, { recursive: true });
      const children = listDirectory(path).filter((child) => !NON_SOURCE_PATH.test(child.name));
      for (const child of children) await copyEntry(join(name, child.name));
    } else if (info.isFile) {
      await Deno.copyFile(path, copyPath);
    } else if (info.isSymlink) {
      const target = resolveRealPath(path);
      if (!containsPath(source, target)) {
        throw new Error(`${name} is a symbolic link that leaves the package.`);
      }
      await Deno.symlink(relative(dirname(path), target) || ".", copyPath);
    } else {
      throw new Error(
        `${name} is not a file, a directory or a symbolic link, so a package cannot contain it.`,
      );
    }
  }
  await copyEntry(".");
}

/** The prefix of one config's snapshot IDs. Configs can share a home, and each deletes only its own snapshots. */
async function computeIdPrefix({ home, configFile }: HostPaths): Promise<string> {
  return (await computeShortHash(relative(home, resolveRealPath(configFile)))).slice(0, 4);
}

/** Copies a staged package into the home, and returns its path. Call it inside `updateConfigEntries`. */
export async function addSnapshot(hostPaths: HostPaths, name: string, staged: string): Promise<string> {
  const path = join(
    hostPaths.installed,
    name,
    await computeIdPrefix(hostPaths) + crypto.randomUUID().slice(-12),
  );
  await createPrivateDirectory(path);
  await copyPackage(staged, path);
  return path;
}

/** Returns a snapshot's `use`. A relative path lets the home be moved, or built into an image. */
export function formatSnapshotPath(hostPaths: HostPaths, path: string): string {
  return dirname(hostPaths.configFile) === hostPaths.home ? relative(hostPaths.home, path) : path;
}

/**
 * Deletes this config's snapshots, except those that it mentions (even in a comment), their predecessors, and those
 * that a running server has locked for a plugin's restart. Call it inside `updateConfigEntries`.
 */
export async function removeUnusedSnapshots(hostPaths: HostPaths): Promise<void> {
  const [{ text }, idPrefix] = await Promise.all([readConfigEntries(hostPaths), computeIdPrefix(hostPaths)]);
  const ownIdPattern = new RegExp(`^${idPrefix}[0-9a-f]{12}$`);
  const directories = listDirectory(hostPaths.installed).filter(({ isDirectory }) => isDirectory)
    .map(({ name }) => join(hostPaths.installed, name));
  const listIds = (directory: string) =>
    new Set(listDirectory(directory).map(({ name }) => basename(name, PREVIOUS_SUFFIX)));
  for (const directory of directories) {
    const ids = [...listIds(directory)].filter((id) => ownIdPattern.test(id));
    const previousIds = ids.filter((id) => text.includes(id))
      .map((id) => readPreviousFile(join(directory, id))?.id);
    for (const id of ids.filter((id) => !text.includes(id))) {
      const path = join(directory, id);
      await rm(path + PREVIOUS_SUFFIX, { force: true });
      if (!previousIds.includes(id) && statPath(path) && !isDirectoryLocked(path)) {
        await removeDirectory(path);
      }
    }
    if (listDirectory(directory).length === 0) await removeDirectory(directory);
  }
}
