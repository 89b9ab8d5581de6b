/** Reads a contribution's browser files. The gateway never opens a path that a plugin named. */
import { assertCondition } from "../../lib/errors.ts";
import {
  addAssetSize,
  ASSET_TOO_LARGE,
  isAssetPath,
  MAX_MANIFEST_BYTES,
  parseAssetManifest,
} from "../../protocol/registration/asset_manifest.ts";

const NOT_A_FILE = "Browser asset must be a regular file inside its package";

export interface AssetDirectory {
  /** The manifest's text. */
  manifest: string;
  /** Reads the files in the manifest's order. */
  readFiles(): Uint8Array[];
}

function resolveRoot(root: string | URL, entryPath: string): string {
  if (root instanceof URL || root.startsWith("file:")) return decodeURIComponent(new URL(root).pathname);
  return root.startsWith("/") ? root : entryPath.replace(/[^/]*$/, "") + root;
}

/** A relative `root` is resolved against the directory of `entryPath`. */
export function openAssetDirectory(
  root: string | URL,
  entryPath: string,
  manifestPath = "ui_manifest.json",
): AssetDirectory {
  // `lstat` follows a symlink if the path has a trailing slash.
  const directory = resolveRoot(root, entryPath).replace(/(?<=.)(\/\.?)+$/, "");
  assertCondition(
    !Deno.lstatSync(directory).isSymlink,
    "Browser asset root must not be a symlink",
    directory,
  );

  function readFile(path: string, assertSize: (size: number) => void): Uint8Array {
    let currentPath = directory;
    let info: Deno.FileInfo | undefined;
    for (const segment of path.split("/")) {
      info = Deno.lstatSync(currentPath += `/${segment}`);
      assertCondition(!info.isSymlink, "Browser assets must not contain symlinks", path);
    }
    assertCondition(info?.isFile, NOT_A_FILE, path);
    assertSize(info.size);
    return Deno.readFileSync(currentPath);
  }

  assertCondition(isAssetPath(manifestPath), NOT_A_FILE, `"${manifestPath}" is not a plain relative path`);
  const manifest = new TextDecoder().decode(
    readFile(
      manifestPath,
      (size) => assertCondition(size <= MAX_MANIFEST_BYTES, ASSET_TOO_LARGE, `${manifestPath} is too large`),
    ),
  );
  return {
    manifest,
    readFiles() {
      let totalBytes = 0;
      return parseAssetManifest(manifest).files.map((path) =>
        readFile(path, (size) => totalBytes = addAssetSize(totalBytes, path, size))
      );
    },
  };
}
