/** A plugin's own npm dependencies: locked, and fetched ahead of its sandbox, which can fetch nothing. */
import { join } from "node:path";
import type { Dependencies } from "../../../launcher/isolation/sandbox_directory.ts";
import { createDirectoryAtomically } from "../../../lib/fs/atomic_write.ts";
import { walkDirectory } from "../../../lib/fs/directories.ts";
import { removeUnusedDirectories } from "../../../lib/fs/directory_lock.ts";
import { computeShortHash } from "../../../lib/json/short_hash.ts";
import { DAY_MS } from "../../../lib/units.ts";
import { NPM_PATH_PADDING, UNPADDED_DIRECTORY } from "../../../protocol/npm_path_padding.ts";
import type { ProgressOptions } from "../../run_program.ts";
import { readDeclaredImports } from "./declared_imports.ts";
import { createSandboxLock, LOCK_FILE, readLock, resolveLock } from "./lock.ts";
import { readRegistryLines } from "./npm.ts";
import { lockServerPackage } from "./server_package.ts";

const SUMMARY_FILE = "summary.json";
/** No download takes this long, so a staging directory of this age was left by a killed process. */
const STALE_STAGING_MS = DAY_MS;

/** `npm:name@range` also serves `name/sub/path`, which an import map given by flag must list explicitly. */
function addSubpathImports(npm: Record<string, string>): Record<string, string> {
  const prefixes = Object.entries(npm).filter(([name]) => !name.endsWith("/"))
    .map(([name, target]) => [`${name}/`, `${target.replace(/^npm:\/?/, "npm:/")}/`]);
  return { ...Object.fromEntries(prefixes), ...npm };
}

/** Creates the directories of `source` in `target`, with a hard link to each file. */
async function linkFiles(source: string, target: string): Promise<void> {
  await Deno.mkdir(target);
  for (const { path, isDirectory } of walkDirectory(source)) {
    const targetPath = target + path.slice(source.length);
    await (isDirectory ? Deno.mkdir(targetPath) : Deno.link(path, targetPath));
  }
}

/** What a sandbox needs to import the dependencies of the plugin in `directory`; `undefined` if it declares none. */
export async function prepareDependencies(
  directory: string,
  cacheDirectory: string,
  { serverPackage, ...progress }: ProgressOptions & { serverPackage?: string } = {},
): Promise<Dependencies | undefined> {
  if (serverPackage) await lockServerPackage(directory, serverPackage, cacheDirectory, progress);
  const { npm, local } = readDeclaredImports(directory);
  if (Object.keys({ ...npm, ...local }).length === 0) return undefined;

  const pinned = readLock(directory);
  const denoDir = join(cacheDirectory, "npm", await computeShortHash([npm, pinned, NPM_PATH_PADDING]));
  const stagingRoot = join(cacheDirectory, "npm", "drafts");
  await createDirectoryAtomically(denoDir, stagingRoot, async (workDirectory) => {
    await removeUnusedDirectories(stagingRoot, STALE_STAGING_MS);
    await Deno.mkdir(join(workDirectory, "npm"));
    await resolveLock(workDirectory, npm, pinned, progress);
    await Deno.mkdir(join(workDirectory, NPM_PATH_PADDING), { recursive: true });
    await Deno.rename(join(workDirectory, "npm"), join(workDirectory, NPM_PATH_PADDING, "npm"));
    const { imports, lock } = createSandboxLock(npm, readLock(workDirectory));
    const registry = Deno.env.get("NPM_CONFIG_REGISTRY");
    await Deno.writeTextFile(join(workDirectory, LOCK_FILE), lock);
    await Deno.writeTextFile(join(workDirectory, ".npmrc"), readRegistryLines().join("\n"));
    await Deno.writeTextFile(join(workDirectory, SUMMARY_FILE), JSON.stringify({ imports, registry }));
  });
  const packages = join(denoDir, NPM_PATH_PADDING, "npm");
  const unpaddedDirectory = join(denoDir, UNPADDED_DIRECTORY);
  await createDirectoryAtomically(
    unpaddedDirectory,
    stagingRoot,
    (target) => linkFiles(packages, join(target, "npm")),
  );
  const { imports, registry } = JSON.parse(await Deno.readTextFile(join(denoDir, SUMMARY_FILE)));
  return {
    packages,
    unpaddedPackages: join(unpaddedDirectory, "npm"),
    imports: { ...addSubpathImports(imports), ...local },
    lock: join(denoDir, LOCK_FILE),
    env: { HOME: denoDir, ...(registry && { NPM_CONFIG_REGISTRY: registry }) },
  };
}
