import { replaceFile } from "../../lib/fs/replace_file.ts";
import type { Backend, FileEntry } from "../types/backend.ts";
import { PublicError } from "../errors.ts";
import {
  createFileTooLargeError,
  ensureTrailingSlash,
  MAX_FILE_BYTES,
} from "../../protocol/virtual_files.ts";

function isGranted(name: "read" | "write", path: string | URL): boolean {
  return Deno.permissions.querySync({ name, path }).state === "granted";
}

function resolveGrantedDirectory(dir: string | URL): string {
  // Deno checks only a symlink's own path, so the grant must cover its target too.
  const root = isGranted("read", dir) && Deno.realPathSync(dir);
  if (!root || !isGranted("read", root)) {
    throw new Error(`directoryBackend needs "${dir}" in the plugin's permissions.read`);
  }
  if (!Deno.statSync(root).isDirectory) {
    throw new Error(`directoryBackend needs a directory, and "${dir}" is not one`);
  }
  return root;
}

/** Returns `null` if `path` is missing. Follows no symlink, so none can escape `root`. */
async function statPath(root: string, path: string): Promise<Deno.FileInfo | null> {
  const segments = path.split("/").filter((segment) => segment !== "");
  if (segments.includes("..")) throw new PublicError('A path must not contain "..".');
  let currentPath = root;
  let info = await Deno.lstat(currentPath);
  for (const segment of segments) {
    if (!info.isDirectory) throw new PublicError("A part of that path is a file, not a directory.");
    try {
      info = await Deno.lstat(currentPath += `/${segment}`);
    } catch (error) {
      if (error instanceof Deno.errors.NotFound) return null;
      throw error;
    }
    if (!info.isFile && !info.isDirectory) throw new PublicError("Links and special files cannot be used.");
  }
  return info;
}

/**
 * The text files of a real directory, the same for every user. The directory must be in the plugin's
 * `permissions.read`, and is read-only unless it is in `permissions.write` too.
 * ```ts
 * import assert from "node:assert/strict";
 * import { testPlugin } from "bulkhead/testing";
 * const plugin = await testPlugin((host) => host.registerBackendRoute("/docs/", directoryBackend(".")));
 * assert.deepEqual(plugin.registration.routes[0]?.operations, ["ls", "read", "write", "delete"]);
 * ```
 */
export function directoryBackend(dir: string | URL): Backend {
  const root = resolveGrantedDirectory(dir);

  async function statWritableFile(path: string): Promise<Deno.FileInfo | null> {
    if (!isGranted("write", root + path)) throw new PublicError("This directory is read-only.");
    const info = await statPath(root, path);
    if (info?.isDirectory) throw new PublicError("That path is a directory.");
    return info;
  }

  return {
    async ls(directory) {
      if (!(await statPath(root, directory))?.isDirectory) return [];
      const entries: FileEntry[] = [];
      for await (const { name, isFile, isDirectory } of Deno.readDir(root + directory)) {
        const path = ensureTrailingSlash(directory) + name;
        // The file may have been deleted since `readDir`.
        const info = isFile ? await Deno.lstat(root + path).catch(() => null) : null;
        if (info || isDirectory) entries.push({ path, isDir: isDirectory, size: info?.size });
      }
      return entries;
    },
    async read(path) {
      const info = await statPath(root, path);
      if (!info?.isFile) return null;
      if (info.size > MAX_FILE_BYTES) throw createFileTooLargeError();
      const bytes = await Deno.readFile(root + path);
      try {
        return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
      } catch {
        throw new PublicError("The file is not UTF-8 text.");
      }
    },
    async write(path, content) {
      const existing = await statWritableFile(path);
      const directory = root + path.slice(0, path.lastIndexOf("/"));
      await Deno.mkdir(directory, { recursive: true });
      await replaceFile(
        root + path,
        (temporaryPath) =>
          Deno.writeTextFile(temporaryPath, content, { createNew: true, mode: existing?.mode ?? undefined }),
      );
    },
    async delete(path) {
      if (await statWritableFile(path)) await Deno.remove(root + path);
    },
  };
}
