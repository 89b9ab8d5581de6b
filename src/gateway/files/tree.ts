/** The virtual file tree. A path belongs to the mount with the longest matching prefix, or else to the thread. */
import type { FileEntry } from "../../sdk/types/backend.ts";
import { PublicError } from "../../sdk/errors.ts";
import { listDirectChildren } from "../../protocol/virtual_files.ts";
import type { CallContext, Catalog } from "../plugins/catalog.ts";
import type { Database } from "../../storage/database.ts";
import type { WarningLogger } from "../tools/assemble_tools.ts";
import { isWithinDirectory } from "./paths.ts";
import { createMountVolume } from "./mount_volume.ts";
import { createSkillsVolume, SKILLS_PREFIX } from "./skills.ts";
import { createThreadVolume } from "./thread_volume.ts";
import type { AcquireLock } from "../../lib/async/keyed_mutex.ts";
import type { Volume } from "./volume.ts";

/** A volume, and the directory from which it serves part of a subtree. */
export interface Branch {
  volume: Volume;
  directory: string;
  /** Whether `path` is inside `directory`, and not shadowed by a mount with a longer prefix. */
  containsPath(path: string): boolean;
}

/** The tree as one tool call sees it. */
export interface Tree {
  signal: AbortSignal | undefined;
  /** Every volume that has files at or under `path`, its owner first. */
  getBranches(path: string): Branch[];
  /** The direct children of `directory`, including mounts. */
  listDirectory(directory: string): Promise<FileEntry[]>;
  /** False for the root, a mount and any ancestor of a mount. */
  mayBeFile(path: string): boolean;
  getVolume(path: string): Volume;
  /** Runs `change` under a lock on `path`, so that concurrent changes lose no update. */
  withFileLock<Result>(path: string, change: (volume: Volume) => Promise<Result>): Promise<Result>;
}

interface Mount {
  prefix: string;
  /** The name of the plugin that serves it. */
  plugin?: string;
  isReadOnly?: boolean;
  openVolume(context: CallContext): Volume;
}

/** Sorted by prefix length, longest first. */
export function collectMounts({ plugins, routeOwners, skills }: Catalog, warn: WarningLogger): Mount[] {
  const mounts = new Map<string, Mount>();
  if (skills.length > 0) {
    const volume = createSkillsVolume(skills);
    mounts.set(SKILLS_PREFIX, { prefix: SKILLS_PREFIX, isReadOnly: true, openVolume: () => volume });
  }
  for (const plugin of plugins) {
    for (const info of plugin.registration.routes) {
      const ownerName = routeOwners.get(info.prefix);
      if (skills.length > 0 && isWithinDirectory(info.prefix, SKILLS_PREFIX)) {
        warn(
          plugin.spec.name,
          `route ${info.prefix} is skipped: the config's skills are at ${SKILLS_PREFIX}`,
        );
      } else if (ownerName === plugin.spec.name) {
        const openVolume = (context: CallContext) => createMountVolume(plugin, info, context);
        mounts.set(info.prefix, { prefix: info.prefix, plugin: ownerName, openVolume });
      } else {
        const reason = ownerName
          ? `"${ownerName}" registered it first`
          : "it was registered after install, inside another plugin's route";
        warn(plugin.spec.name, `route ${info.prefix} is skipped: ${reason}`);
      }
    }
  }
  return [...mounts.values()].sort((a, b) => b.prefix.length - a.prefix.length);
}

export function openTree(
  db: Database,
  mounts: Mount[],
  acquireLock: AcquireLock,
  context: CallContext,
): Tree {
  const findMount = (path: string) => mounts.find(({ prefix }) => isWithinDirectory(path, prefix));
  const listNestedMounts = (path: string) =>
    mounts.map(({ prefix }) => prefix.slice(0, -1)).filter((root) =>
      root !== path && isWithinDirectory(root, path)
    );

  function createBranch(directory: string): Branch {
    const mount = findMount(directory);
    const containsPath = (path: string) => isWithinDirectory(path, directory) && findMount(path) === mount;
    if (mount) return { volume: mount.openVolume(context), directory, containsPath };
    if (context.threadId) {
      return {
        volume: createThreadVolume(db, context.threadId, context.files?.quotaBytes),
        directory,
        containsPath,
      };
    }
    const prefixes = mounts.map(({ prefix }) => prefix).sort().join(" ") || "none";
    throw new PublicError(
      `Outside a conversation, only mounted directories hold files (mounts: ${prefixes}).`,
    );
  }

  function getBranches(path: string): Branch[] {
    const nested = listNestedMounts(path);
    const hasOwnFiles = context.threadId || findMount(path);
    return (!hasOwnFiles && (nested.length > 0 || path === "/") ? nested : [path, ...nested]).map(
      createBranch,
    );
  }

  const mayBeFile = (path: string) =>
    path !== "/" && !mounts.some(({ prefix }) => isWithinDirectory(prefix, path));

  function getVolume(path: string): Volume {
    if (!mayBeFile(path)) throw new PublicError(`${path} is a directory.`);
    return createBranch(path).volume;
  }

  /**
   * Identifies the callers that may share the file. A backend with its own `edit` handles concurrent users itself.
   */
  function getLockScope(path: string, volume: Volume): string | undefined {
    if (!findMount(path)) return context.threadId;
    return volume.edit ? context.principal.userId : "";
  }

  return {
    signal: context.signal,
    getBranches,
    mayBeFile,
    getVolume,
    async listDirectory(directory) {
      const owner = getBranches(directory).find((branch) => branch.directory === directory);
      const ownEntries = owner
        ? (await owner.volume.ls(directory)).filter(({ path }) => owner.containsPath(path))
        : [];
      return listDirectChildren(
        directory,
        ownEntries.concat(listNestedMounts(directory).map((path) => ({ path, isDir: true }))),
      );
    },
    async withFileLock(path, change) {
      const volume = getVolume(path);
      using lock = new DisposableStack();
      lock.defer(await acquireLock(`${getLockScope(path, volume)}${path}`, { signal: context.signal }));
      return await change(volume);
    },
  };
}
