/** Resolves a path to entry modules, without running them. */
import { join } from "node:path";
import { listDirectory } from "../../lib/fs/directories.ts";
import { resolveRealPath, statPath } from "../../lib/fs/paths.ts";
import { isModuleName, MANIFEST_FILES } from "./file_names.ts";
import { readManifest } from "./manifest.ts";

const ENTRY_FILES = ["mod", "extension"].flatMap((stem) =>
  ["ts", "js", "mjs"].map((type) => `${stem}.${type}`)
);

function findFirstFile(directory: string, names: string[]): string | undefined {
  return names.map((name) => join(directory, name)).find((path) => statPath(path)?.isFile);
}

export function isPluginDirectory(path: string): boolean {
  return findFirstFile(path, [...ENTRY_FILES, ...MANIFEST_FILES]) !== undefined;
}

export function hasDependencyFile(directory: string): boolean {
  return findFirstFile(directory, ["deno.json", "deno.jsonc", "package.json"]) !== undefined;
}

/** The modules and plugin directories directly inside `directory`, by name. */
export function scanExtensionDirectory(directory: string): string[] {
  return listDirectory(directory)
    .filter(({ name }) => !/^\.|[._]test\.\w+$|\.d\.ts$/.test(name))
    .map(({ name }) => join(directory, name))
    .filter((path) => statPath(path)?.isDirectory ? isPluginDirectory(path) : isModuleName(path));
}

/** The real paths of a plugin's entry modules. Throws if it has none. */
export function resolveEntryModules(path: string): string[] {
  const info = statPath(path);
  if (!info) throw new Error(`${path} does not exist.`);
  if (!info.isDirectory) {
    if (info.isFile && isModuleName(path)) return [path];
    throw new Error(`${path} is not a .ts, .js or .mjs file.`);
  }
  const manifest = findFirstFile(path, MANIFEST_FILES) && readManifest(path);
  if (manifest) return manifest.entries;
  const entry = findFirstFile(path, ENTRY_FILES);
  if (entry) return [resolveRealPath(entry)];
  throw new Error(
    `${path} has no mod.ts or extension.ts (or .js, .mjs), and no plugin.json that names an entry.`,
  );
}
