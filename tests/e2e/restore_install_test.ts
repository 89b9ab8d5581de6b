import assert from "node:assert/strict";
import { join } from "node:path";
import {
  assertRefused,
  cacheHome,
  createPackageFiles,
  writeFiles,
  writePackage,
} from "../support/packages.ts";
import { createDatabaseTestSuite } from "../support/postgres.ts";
import { createHome, getFixturePath, seedUsers, startServer } from "../support/server.ts";

const test = createDatabaseTestSuite();
const answer = `payload.set ? store.set("k", payload.set) : store.get("k")`;

async function callKeeper(home, tokens, payload) {
  await using server = await startServer(home, { tokens });
  return (await server.as("alice").action("keeper", "answer", payload)).body;
}

/** A home on SQLite with `data.backup` in its working directory, which has a record of the plugin from `source`. */
const createOriginalHome = cacheHome(async () => {
  const home = await createHome({ config: {} });
  const tokens = await seedUsers(home);
  const source = await writePackage(home, "keeper", { answer });
  await home.run(["plugins", "install", source, "--yes"]);
  await callKeeper(home, tokens, { set: "stored value" });
  await home.run(["backup", "data.backup"]);
  return Object.assign(home, { tokens, source });
});

test("restored data returns to the same source, and to no other", async (createStorage) => {
  await using original = await createOriginalHome();
  const { tokens, source } = original;
  const { url } = await createStorage();
  await using restored = await createHome({ config: url ? { storage: { url } } : {} });
  await restored.run(["restore", join(original.cwd, "data.backup")]);
  const otherSource = await writeFiles(
    join(restored.root, "other"),
    createPackageFiles("keeper", { answer }),
  );
  await assertRefused(
    restored,
    ["plugins", "install", otherSource, "--yes"],
    /from .*keeper\. Either:\n.*--name/,
  );
  await restored.run(["plugins", "install", source, "--yes"]);
  assert.equal(await callKeeper(restored, tokens, {}), "stored value");
});

Deno.test("for a backup without origins, the first advice is --inherit-data", async () => {
  await using home = await createHome({ config: {} });
  await home.run(["restore", getFixturePath("storage/schema_3/bulkhead.backup")]);
  const source = await writePackage(home, "ledger", { answer });
  await assertRefused(
    home,
    ["plugins", "install", source, "--yes"],
    /not recorded\. Either:\n.*--inherit-data/,
  );
  await home.run(["plugins", "install", source, "--yes", "--inherit-data"]);
});
