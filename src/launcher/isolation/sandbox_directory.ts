/**
 * The confinement that Deno's flags do not provide. Each sandbox has its own working directory, which is also its
 * `DENO_DIR`: from a shared one it could import any cached package, and read what other plugins put in `caches`.
 * For the same reason each user of a `per_user` plugin has a separate one.
 * @module
 */
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { writeFileAtomically } from "../../lib/fs/atomic_write.ts";
import { createPrivateDirectory, listSubdirectories } from "../../lib/fs/directories.ts";
import { removeUnusedDirectories } from "../../lib/fs/directory_lock.ts";
import { statPath } from "../../lib/fs/paths.ts";
import { computeShortHash } from "../../lib/json/short_hash.ts";
import { DAY_MS, MIB } from "../../lib/units.ts";
import type { PluginSpec } from "../../protocol/deployment.ts";
import { createFacadeUrls } from "../../protocol/system_queries.ts";
import { getUsersRoot } from "../../protocol/user_directories.ts";
import type { HostPaths } from "../config/paths.ts";
import { getUserSandboxRoot } from "../config/user_directories.ts";
import { matchesIntegrity } from "../discovery/integrity.ts";
import type { Environment } from "../policy/host_environment.ts";
import type { SandboxPolicy } from "../policy/sandbox_policy.ts";
import type { GetQuota, Quota } from "../processes/disk_quota.ts";
import { CA_BUNDLE_FILE, IMPORT_MAP, LOCK_FILE } from "./deno_flags.ts";
import { verifyGrantedPaths } from "./granted_paths.ts";
import { inspectFiles } from "./plugin_files.ts";

/** The fetched npm dependencies of one plugin. */
export interface Dependencies {
  /** For the `npm` of a `DENO_DIR`. It contains these packages and no others, and is never written again. */
  packages: string;
  /** The same files at a short path, which is safe only under Landlock. See `npm_path_padding.ts`. */
  unpaddedPackages: string;
  imports: Record<string, string>;
  /** The path of the lock file. */
  lock: string;
  /** Deno stores packages under their registry's host. With these variables a sandbox finds them there. */
  env: Environment;
}

/**
 * Resolves to `undefined` if the plugin in `directory` declares no dependencies. With `serverPackage`, it first
 * creates `directory` with a lock of that package, unless it exists.
 */
export type PrepareDependencies = (
  directory: string,
  cacheDirectory: string,
  options: { serverPackage?: string },
) => Promise<Dependencies | undefined>;

const COMPILED_CODE_MB = 16;
const UNUSED_DIRECTORY_MS = 7 * DAY_MS;

async function verifyFiles(name: string, { path, integrity }: SandboxPolicy["code"]): Promise<void> {
  inspectFiles(path);
  if (
    integrity && !await matchesIntegrity(path, integrity)
  ) {
    throw new Error(
      `${path} has changed since it was installed: it fails its integrity check. ` +
        `Run "bulkhead plugins upgrade ${name}" to fetch it again.`,
    );
  }
}

/** Import map entries for the facades, by both specifiers of each built-in: `node:os` and `os`. */
function createFacadeImports(): Record<string, string> {
  return Object.fromEntries(
    [...createFacadeUrls()].flatMap((
      [specifier, url],
    ) => [[specifier, url], [specifier.replace("node:", ""), url]]),
  );
}

/** Concatenates `caFiles` into `CA_BUNDLE_FILE` in `directory`. As in Node.js, a missing file adds no certificate. */
async function writeCaBundle(directory: string, caFiles: string[]): Promise<void> {
  if (caFiles.length === 0) return;
  const existingFiles = [...new Set(caFiles)].filter((path) => statPath(path)?.isFile);
  const certificates = await Promise.all(existingFiles.map((path) => Deno.readTextFile(path)));
  await writeFileAtomically(join(directory, CA_BUNDLE_FILE), certificates.join("\n"));
}

/**
 * Verifies the plugin's files, fetches its npm packages and writes its working directory. Runs before each start.
 * `userId` must have passed `assertUserId`.
 */
export async function prepareSandboxDirectory(
  hostPaths: HostPaths,
  { name, dataKey }: PluginSpec,
  policy: SandboxPolicy,
  prepareDependencies: PrepareDependencies,
  hasLandlock: boolean,
  userId?: string,
): Promise<{ directory: string; env: Environment; packagesDirectory?: string }> {
  const { code, runtimeDirectory, usesNpm, dataDirectory, caFiles } = policy;
  const { mcpServer } = policy;
  if (!mcpServer) await verifyFiles(name, code);
  await verifyGrantedPaths(policy, hasLandlock);
  const serverPackage = mcpServer?.kind === "package" ? mcpServer.package : undefined;
  const npm = usesNpm ? await prepareDependencies(code.path, hostPaths.cache, { serverPackage }) : undefined;
  const packages = hasLandlock ? npm?.unpaddedPackages : npm?.packages;
  const imports = { ...npm?.imports, bulkhead: pathToFileURL(join(runtimeDirectory, "sdk.js")).href };
  const scopes = usesNpm ? {} : { "file:///": createFacadeImports() };
  const parent = userId === undefined
    ? join(hostPaths.run, "sandboxes")
    : join(getUserSandboxRoot(hostPaths), name, userId);
  const directory = join(
    parent,
    await computeShortHash([dataKey, code.path, imports, npm && { ...npm, packages }]),
  );
  await createPrivateDirectory(directory);
  await writeFileAtomically(join(directory, IMPORT_MAP), JSON.stringify({ imports, scopes }));
  await writeCaBundle(directory, caFiles);
  if (npm && packages) {
    await writeFileAtomically(join(directory, LOCK_FILE), await Deno.readTextFile(npm.lock));
    await Deno.symlink(packages, join(directory, "npm")).catch((error) => {
      if (!(error instanceof Deno.errors.AlreadyExists)) throw error;
    });
  } else {
    // Otherwise Deno would create a directory here, which allows the path traversal in `npm_path_padding.ts`.
    await Deno.writeTextFile(join(directory, "npm"), "");
  }
  if (dataDirectory) await createPrivateDirectory(dataDirectory);
  // Deno compares a grant with the real path, which is what a package has in `__dirname`.
  const packagesDirectory = packages && await Deno.realPath(packages);
  return { directory, env: { ...npm?.env, DENO_DIR: directory }, packagesDirectory };
}

/** The working directories of every user's processes of the plugin `name`. */
function listUserSandboxDirectories(hostPaths: HostPaths, name: string): string[] {
  return listSubdirectories(join(getUserSandboxRoot(hostPaths), name)).flatMap(listSubdirectories);
}

/** What `storage_mb` limits: the directories of all processes of one plugin, for all its users together. */
export function getDiskQuotas(
  hostPaths: HostPaths,
  name: string,
  { dataDirectory, grants, limits, mcpServer }: SandboxPolicy,
  directoryName: string,
): GetQuota[] {
  const listWorkingDirectories = () => [
    join(hostPaths.run, "sandboxes", directoryName),
    ...listUserSandboxDirectories(hostPaths, name),
  ];
  const usersData = join(getUsersRoot(hostPaths.data), name);
  function getDataQuota(): Quota {
    const paths = [
      ...dataDirectory ? [dataDirectory] : [],
      ...dataDirectory && statPath(usersData) ? [usersData] : [],
      ...grants.write,
      // `caches` writes to location_data with no permission, and a `command` anywhere in its working directory.
      ...listWorkingDirectories().map((directory) =>
        mcpServer?.kind === "command" ? directory : join(directory, "location_data")
      ),
    ];
    return { paths, bytes: limits.storageMb * MIB, pollMs: 500 };
  }
  // Deno caches each module that it compiles, and a plugin can generate any number of modules.
  function getCompiledCodeQuota(): Quota {
    const paths = listWorkingDirectories();
    return { paths, bytes: (limits.storageMb + COMPILED_CODE_MB * paths.length) * MIB, pollMs: 30_000 };
  }
  return [getDataQuota, getCompiledCodeQuota];
}

export async function removeUnusedSandboxDirectories(hostPaths: HostPaths): Promise<void> {
  const userDirectories = listSubdirectories(getUserSandboxRoot(hostPaths)).flatMap(listSubdirectories);
  for (const parent of [join(hostPaths.run, "sandboxes"), ...userDirectories]) {
    await removeUnusedDirectories(parent, UNUSED_DIRECTORY_MS);
  }
}
