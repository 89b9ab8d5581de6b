import { dirname, join, resolve } from "node:path";

/** The maximum number of symbolic links in one path, as on Linux. More are treated as a loop. */
const MAX_LINKS = 40;

/** Resolves `path` against `base`, expanding a leading `~` to `$HOME`. */
export function expandPath(path: string, base: string): string {
  if (path !== "~" && !path.startsWith("~/")) return resolve(base, path);
  const home = Deno.env.get("HOME");
  if (!home) throw new Error(`Cannot expand "${path}": HOME is not set.`);
  return resolve(home, `.${path.slice(1)}`);
}

/** Returns `read(path)`, or `undefined` if it throws because `path` is missing, inaccessible or corrupt. */
export function tryRead<T>(read: (path: string) => T, path: string): T | undefined {
  try {
    return read(path);
  } catch {
    return undefined;
  }
}

/** Follows symbolic links. Returns `undefined` if `path` is missing or inaccessible. */
export function statPath(path: string): Deno.FileInfo | undefined {
  return tryRead(Deno.statSync, path);
}

/** The real path that an absolute path has, or would have once it is created, even through a dangling link. */
export function resolveRealPath(path: string): string {
  const segments = path.split("/");
  let existingPath = "/";
  // The segments after `existingPath`, the first of which does not exist.
  const missing: string[] = [];
  for (let linkCount = 0; segments.length > 0;) {
    const segment = segments.shift()!;
    if (segment === "" || segment === ".") continue;
    if (segment === ".." && missing.pop()) continue;
    const next = segment === ".."
      ? dirname(existingPath)
      : `${existingPath === "/" ? "" : existingPath}/${segment}`;
    const info = missing.length === 0 && tryRead(Deno.lstatSync, next);
    if (!info || info.isSymlink && ++linkCount > MAX_LINKS) missing.push(segment);
    else if (!info.isSymlink) existingPath = next;
    else {
      const target = Deno.readLinkSync(next);
      segments.unshift(...target.split("/"));
      if (target.startsWith("/")) existingPath = "/";
    }
  }
  // On macOS this normalizes the letter case of the part that exists.
  return join(Deno.realPathSync(existingPath), ...missing);
}

/** Whether `path` is `directory` or lies inside it. Both are absolute and normalised. */
export function containsPath(directory: string, path: string): boolean {
  return path === directory || path.startsWith(directory === "/" ? "/" : `${directory}/`);
}

export function pathsOverlap(a: string, b: string): boolean {
  return containsPath(a, b) || containsPath(b, a);
}
