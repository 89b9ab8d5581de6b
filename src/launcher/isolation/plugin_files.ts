/**
 * Checks a plugin's own files, when it is planned and again before each start. Deno checks a path as it is written
 * and then follows symbolic links, so a link in a readable directory could expose any file.
 * @module
 */
import { walkDirectory } from "../../lib/fs/directories.ts";
import { containsPath, resolveRealPath, statPath } from "../../lib/fs/paths.ts";
import { NON_SOURCE_PATH } from "../discovery/file_names.ts";

/** Why `link` would let a plugin read outside `root`, or `undefined` if it is safe. */
export function getLinkError(
  root: string,
  link: string,
  rootName = "the plugin's directory",
): string | undefined {
  const target = resolveRealPath(link);
  if (!containsPath(root, target)) return `leaves ${rootName}`;
  // After a link to a shallower directory, a `..` that is lexically inside `root` can resolve outside it.
  const isShallower = statPath(target)?.isDirectory && target.split("/").length < link.split("/").length;
  if (isShallower) return "leads to a directory further up";
}

/** Returns the path, size and timestamps of each source file. Throws if a symbolic link is unsafe. */
export function inspectFiles(root: string): string[] {
  if (resolveRealPath(root) !== root) throw new Error(`${root} has been replaced by a symbolic link.`);
  const paths = Deno.statSync(root).isDirectory ? [] : [root];
  for (const { path, isFile, isSymlink } of walkDirectory(root)) {
    const linkError = isSymlink && getLinkError(root, path);
    if (linkError) throw new Error(`${path} is a symbolic link that ${linkError}. Replace it with a copy.`);
    if (isFile && !NON_SOURCE_PATH.test(path.slice(root.length))) paths.push(path);
  }
  return paths.map((path) => {
    const info = statPath(path);
    return `${path} ${info?.size} ${info?.mtime?.getTime()} ${info?.ctime?.getTime()}`;
  });
}
