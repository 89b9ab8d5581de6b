import assert from "node:assert/strict";
import { readConfigEntry, writePackage } from "../support/packages.ts";
import { createHome } from "../support/server.ts";

Deno.test("an install shows a requested shared_store, and writes it to the config", async () => {
  await using home = await createHome({ config: {} });
  const source = await writePackage(home, "app", { permissions: { shared_store: true } });
  assert.match(await home.run(["plugins", "install", source, "--yes"]), /pass data between users/);
  assert.deepEqual((await readConfigEntry(home, "app")).permissions, { shared_store: true });
});
