/** Checks the paths that a plugin is granted, before each start. */
import { resolveRealPath, statPath } from "../../lib/fs/paths.ts";
import type { SandboxPolicy } from "../policy/sandbox_policy.ts";
import { getLinkError } from "./plugin_files.ts";

/** Asynchronous, because a grant can be large and the launcher enforces other sandboxes' limits meanwhile. */
async function assertNoEscapingLink(root: string, directory = root): Promise<void> {
  if (!statPath(directory)?.isDirectory) return;
  for await (const { name, isDirectory, isSymlink } of Deno.readDir(directory)) {
    const path = `${directory}/${name}`;
    if (isDirectory) await assertNoEscapingLink(root, path);
    const linkError = isSymlink && getLinkError(root, path, `the granted directory ${root}`);
    if (!linkError) continue;
    throw new Error(
      `${path} is a symbolic link that ${linkError}, and Landlock is inactive. ` +
        "Remove the link, or narrow the grant.",
    );
  }
}

/** Throws if a grant cannot be enforced as written. Deno follows symbolic links, and only Landlock stops it. */
export async function verifyGrantedPaths(
  { grants, dataDirectory }: SandboxPolicy,
  hasLandlock: boolean,
): Promise<void> {
  const paths = new Set([...grants.read, ...grants.write, ...grants.execute ?? []]);
  for (const path of paths) {
    if (resolveRealPath(path) === path) continue;
    throw new Error(
      `The granted path ${path} has been replaced by a symbolic link. Reload to check it again.`,
    );
  }
  if (!hasLandlock) {
    for (const path of dataDirectory ? [...paths, dataDirectory] : paths) await assertNoEscapingLink(path);
    return;
  }
  const missingPath = grants.write.find((path) => !statPath(path));
  if (missingPath) {
    throw new Error(
      `The write grant ${missingPath} does not exist, and Landlock can allow only an existing path. ` +
        "Create it, or grant its directory.",
    );
  }
}
