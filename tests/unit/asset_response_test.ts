import assert from "node:assert/strict";
import { createAssetResponse } from "../../src/gateway/http/plugin_assets.ts";

Deno.test("an asset is streamed as views of at most 256 KiB, so a slow reader pins no copy of it", async () => {
  const bytes = new Uint8Array(600 * 1024);
  const chunks = await Array.fromAsync(createAssetResponse({ bytes, contentType: "image/png" }).body);
  assert.deepEqual(chunks.map(({ length }) => length / 1024), [256, 256, 88]);
  assert.ok(chunks.every(({ buffer }) => buffer === bytes.buffer));
});
