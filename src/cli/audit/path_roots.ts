/** A baseline names paths relative to a few directories, so that it also applies in another home or on another machine. */
import { dirname } from "node:path";
import type { HostPaths } from "../../launcher/config/paths.ts";
import { findProject } from "../../launcher/discovery/trust.ts";
import { containsPath, resolveRealPath } from "../../lib/fs/paths.ts";

/** Placeholders and their real directories, innermost first. */
export type PathRoots = [placeholder: string, directory: string][];

export function getPathRoots({ extensions, configFile }: HostPaths): PathRoots {
  const roots: PathRoots = [
    ["<extensions>", extensions],
    ["<project-extensions>", resolveRealPath(findProject().extensions)],
    ["<config-directory>", resolveRealPath(dirname(configFile))],
    ["~", resolveRealPath(Deno.env.get("HOME") || "/")],
  ];
  return roots.filter(([, directory]) => directory !== "/").sort(([, a], [, b]) => b.length - a.length);
}

/** Returns any text but an absolute path under one of `roots` unchanged. */
export function abbreviatePath(path: string, roots: PathRoots): string {
  const root = roots.find(([, directory]) => containsPath(directory, path));
  return root ? root[0] + path.slice(root[1].length) : path;
}

/** The inverse of `abbreviatePath`. */
export function expandAbbreviation(path: string, roots: PathRoots): string {
  const root = roots.find(([placeholder]) => containsPath(placeholder, path));
  return root ? root[1] + path.slice(root[0].length) : path;
}
