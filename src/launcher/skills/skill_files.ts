/** Copies the files of one skill into memory. */
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { containsPath, resolveRealPath, statPath, tryRead } from "../../lib/fs/paths.ts";
import { decodeUtf8 } from "../../lib/json/parse.ts";
import { MIB } from "../../lib/units.ts";
import type { SkillFile } from "../../protocol/deployment.ts";

export const MAX_TEXT_FILE_BYTES = 1 * MIB;
/** Files and directories. */
const MAX_ENTRIES = 1000;

/** In code unit order, which no locale changes. Omits `.git`, `.env` and the like, and installed packages. */
export function listVisibleNames(directory: string): string[] {
  return readdirSync(directory).filter((name) => !name.startsWith(".") && name !== "node_modules").sort();
}

/** Returns `null` unless the file is UTF-8 text of at most `MAX_TEXT_FILE_BYTES`. */
function readText(path: string, size: number): string | null {
  if (size > MAX_TEXT_FILE_BYTES) return null;
  const bytes = Deno.readFileSync(path);
  return bytes.includes(0) ? null : tryRead(() => decodeUtf8(bytes), path) ?? null;
}

/** Yields the regular files under the real path `root`. Throws if a symbolic link leads out of it, or loops. */
export function readSkillFiles(root: string): Generator<SkillFile> {
  let entryCount = 0;
  /** `realPaths` are those of the directory and then of its ancestors. */
  function* readDirectory(directory: string, realPaths: string[]): Generator<SkillFile> {
    for (const name of listVisibleNames(realPaths[0]!)) {
      if (++entryCount > MAX_ENTRIES) throw new Error(`it has over ${MAX_ENTRIES} files and directories`);
      const path = join(directory, name);
      const realPath = resolveRealPath(join(realPaths[0]!, name));
      if (!containsPath(root, realPath)) {
        throw new Error(`${path} is a symbolic link to a path outside the skill; replace it with a copy`);
      }
      if (realPaths.includes(realPath)) {
        throw new Error(`${path} is a symbolic link that forms a loop; remove it`);
      }
      const info = statPath(realPath);
      if (info?.isDirectory) yield* readDirectory(path, [realPath, ...realPaths]);
      else if (info?.isFile) yield { path, size: info.size, text: readText(realPath, info.size) };
    }
  }
  return readDirectory("", [root]);
}
