/** Validates the registration that a sandbox reports, and hashes its browser code. */
import { assertCondition } from "../../../../lib/errors.ts";
import { MIB } from "../../../../lib/units.ts";
import type { RegistrationGrant } from "../../../../protocol/deployment.ts";
import {
  addAssetSize,
  getContentType,
  JAVASCRIPT_CONTENT_TYPE,
  parseAssetManifest,
} from "../../../../protocol/registration/asset_manifest.ts";
import {
  EMPTY_REGISTRATION,
  extendRegistration,
} from "../../../../protocol/registration/registration_rules.ts";
import { computeAssetsRevision, computeInlineRevision } from "../../asset_revision.ts";
import type { Asset, AssetSnapshot } from "../../catalog.ts";
import type { LoadResult } from "../../plugin_runtime.ts";

/** The browser files of all of a plugin's contributions, which the gateway keeps in memory. */
const MAX_PLUGIN_ASSET_BYTES = 64 * MIB;

type Bytes = Uint8Array<ArrayBuffer>;

function createInlineSnapshot(code: string): AssetSnapshot {
  const bytes = new TextEncoder().encode(code);
  const revision = computeInlineRevision(bytes);
  const entry = `${revision}.mjs`;
  return { revision, entry, files: new Map([[entry, { bytes, contentType: JAVASCRIPT_CONTENT_TYPE }]]) };
}

/** Validates the body of a `loaded` message, and then yields once for each `asset` message that must follow. */
export function* receiveRegistration(
  reported: unknown,
  grants: RegistrationGrant[],
  withAssets: boolean,
): Generator<void, LoadResult, Bytes> {
  const registration = extendRegistration(EMPTY_REGISTRATION, reported, grants);
  const snapshots = new Map<string, AssetSnapshot>();
  let pluginBytes = 0;
  for (const { namespace, frontend } of withAssets ? registration.contributions : []) {
    if (frontend?.transport === "inline-v1") snapshots.set(namespace, createInlineSnapshot(frontend.code));
    if (frontend?.transport !== "assets-v1") continue;
    const manifest = parseAssetManifest(frontend.manifest);
    const files = new Map<string, Asset>();
    let contributionBytes = 0;
    for (const path of manifest.files) {
      const bytes = yield;
      contributionBytes = addAssetSize(contributionBytes, path, bytes.length);
      pluginBytes += bytes.length;
      assertCondition(
        pluginBytes <= MAX_PLUGIN_ASSET_BYTES,
        `A plugin's browser files exceed ${MAX_PLUGIN_ASSET_BYTES / MIB} MiB`,
      );
      files.set(path, { bytes: bytes.slice(), contentType: getContentType(path)! });
    }
    const revision = computeAssetsRevision(manifest, (path) => files.get(path)!.bytes);
    snapshots.set(namespace, { revision, entry: manifest.entry, files });
  }
  return { registration, snapshots };
}
