/** Virtual paths. A canonical one is absolute, with no empty or `.` segment and no trailing slash. */
import { PublicError } from "../../sdk/errors.ts";
import { ensureTrailingSlash } from "../../protocol/virtual_files.ts";
import { isWithinLength } from "../../lib/text/length.ts";

/** Short enough for `storeBackend` to use the path in a store key. */
export const MAX_PATH_LENGTH = 500;

/** Returns the canonical form of `text`, resolving a relative path against the root, or an error message. */
export function parsePath(text: string): { path: string } | { error: string } {
  if (!isWithinLength(text, MAX_PATH_LENGTH - (text.startsWith("/") ? 0 : 1))) {
    return { error: `A path may have at most ${MAX_PATH_LENGTH} characters.` };
  }
  if (/[\p{Cc}\p{Cs}\\]/u.test(text)) {
    return { error: "A path must not contain backslashes or control characters." };
  }
  const segments = text.split("/").filter((segment) => segment !== "" && segment !== ".");
  if (segments.includes("..")) return { error: 'A path must not contain "..".' };
  return { path: `/${segments.join("/")}` };
}

export function canonicalizePath(text: string): string {
  const parsed = parsePath(text);
  if ("error" in parsed) throw new PublicError(parsed.error);
  return parsed.path;
}

/** Whether `path` is `directory` or inside it. Either may have a trailing slash. */
export const isWithinDirectory = (path: string, directory: string) =>
  ensureTrailingSlash(path).startsWith(ensureTrailingSlash(directory));

export const getParentPath = (path: string) => path.slice(0, path.lastIndexOf("/")) || "/";
