import { createHash } from "node:crypto";
import { relative } from "node:path";
import { walkDirectory } from "../../lib/fs/directories.ts";

/** Maps each path under `root`, in sorted order, to a file's SHA-256, or a link's target. */
export async function hashFiles(root: string): Promise<Map<string, string>> {
  const digests = new Map<string, string>();
  const info = await Deno.stat(root);
  for (
    const { path, isDirectory, isFile, isSymlink } of info.isDirectory
      ? walkDirectory(root)
      : [{ ...info, path: root }]
  ) {
    const name = relative(root, path) || ".";
    if (isFile) {
      const hash = createHash("sha256");
      for await (const chunk of (await Deno.open(path)).readable) hash.update(chunk);
      digests.set(name, hash.digest("hex"));
    } else if (!isDirectory) digests.set(name, isSymlink ? `link ${await Deno.readLink(path)}` : "special");
  }
  return digests;
}

/** A plugin's `integrity`. It covers every file, including the lock file, which has each dependency's own hash. */
export async function computeIntegrityDigest(root: string): Promise<string> {
  const listing = JSON.stringify([...await hashFiles(root)]);
  return `sha256-${createHash("sha256").update(listing).digest("base64")}`;
}

/** Whether `root` exists and has the digest `integrity`. */
export async function matchesIntegrity(root: string, integrity: string): Promise<boolean> {
  return await computeIntegrityDigest(root).catch(() => undefined) === integrity;
}
