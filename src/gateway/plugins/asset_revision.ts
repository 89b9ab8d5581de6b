import { createHash } from "node:crypto";
import type { AssetManifest } from "../../protocol/registration/asset_manifest.ts";

const sha256 = (data: Uint8Array) => createHash("sha256").update(data);

/** The hash by which an inline module is addressed. */
export function computeInlineRevision(code: Uint8Array): string {
  return sha256(code).digest("hex");
}

/** One hash over the manifest and every file, so that a change to any changes the URL of all. */
export function computeAssetsRevision(manifest: AssetManifest, read: (path: string) => Uint8Array): string {
  const hash = createHash("sha256").update(JSON.stringify(manifest));
  for (const path of manifest.files.toSorted()) hash.update(`${path}\0`).update(sha256(read(path)).digest());
  return hash.digest("hex");
}
