import assert from "node:assert/strict";
import { join } from "node:path";
import {
  assertRefused,
  cacheHome,
  commitAll,
  listSnapshots,
  readConfigEntry,
  readConfigText,
  setFirstEntryEnabled,
  writePackage,
} from "../support/packages.ts";
import { createHome, seedUsers, startServer } from "../support/server.ts";

const ROLLBACK = ["plugins", "rollback", "app", "--yes"];

async function upgradeTo(home, version) {
  await writePackage(home, "app", { version });
  await home.run(["plugins", "upgrade", "app", "--yes"]);
}

/** A home with `app` upgraded from 1.0.0 to 2.0.0. It is disabled, which skips the test load. */
async function buildUpgradedHome(firstVersion = {}) {
  const home = await createHome({ config: "plugins: []\n" });
  await home.run(["plugins", "install", await writePackage(home, "app", firstVersion), "--yes"]);
  await setFirstEntryEnabled(home, false);
  const firstEntry = await readConfigEntry(home, "app");
  await upgradeTo(home, "2.0.0");
  return Object.assign(home, { firstEntry, firstSnapshot: join(home.path, firstEntry.use) });
}

const createUpgradedHome = cacheHome(buildUpgradedHome);

Deno.test("a rollback serves the previous version after a reload, without its source", async () => {
  await using home = await createUpgradedHome();
  await setFirstEntryEnabled(home, true);
  await using server = await startServer(home, { tokens: await seedUsers(home) });
  await Deno.remove(join(home.root, "app"), { recursive: true });
  assert.match(await home.run(ROLLBACK), /app 2.0.0 → 1.0.0[^]*Rolled back app to 1.0.0/);
  await home.run(["reload"]);
  assert.equal((await server.as("alice").action("app", "answer")).body, "1.0.0");
});

Deno.test("a rollback restores use, integrity and source", async () => {
  await using home = await createHome({ config: "plugins: []\n" });
  const commitVersion = async (version) =>
    `git+file://${home.root}/app#${await commitAll(await writePackage(home, "app", { version }))}`;
  await home.run(["plugins", "install", await commitVersion("1.0.0"), "--yes"]);
  await setFirstEntryEnabled(home, false);
  const expected = await readConfigText(home);
  await home.run(["plugins", "upgrade", "app", await commitVersion("2.0.0"), "--yes"]);
  await home.run(ROLLBACK);
  assert.equal(await readConfigText(home), expected);
});

Deno.test("a second rollback restores the version that the first replaced", async () => {
  await using home = await createUpgradedHome();
  const expected = await readConfigText(home);
  await home.run(ROLLBACK);
  await home.run(ROLLBACK);
  assert.equal(await readConfigText(home), expected);
});

Deno.test("a rollback with --yes does not restore a grant that was removed", async () => {
  await using home = await buildUpgradedHome({ permissions: { net: ["a.example.com"] } });
  await home.configure({ plugins: [{ ...await readConfigEntry(home, "app"), permissions: undefined }] });
  assert.match(await home.run(ROLLBACK), /a.example.com.*\nThose are not granted/);
  assert.equal((await readConfigEntry(home, "app")).permissions, undefined);
});

Deno.test("a rollback without a terminal requires --yes", async () => {
  await using home = await createUpgradedHome();
  await assertRefused(home, ROLLBACK.slice(0, -1), /no terminal to ask on/);
});

Deno.test("a modified previous snapshot is refused", async () => {
  await using home = await createUpgradedHome();
  await Deno.writeTextFile(join(home.firstSnapshot, "mod.ts"), "\n", { append: true });
  await assertRefused(home, ROLLBACK, /previous snapshot of app fails its integrity check/);
});

Deno.test("a missing previous snapshot is refused", async () => {
  await using home = await createUpgradedHome();
  await Deno.remove(home.firstSnapshot, { recursive: true });
  await assertRefused(home, ROLLBACK, /previous snapshot of app is missing/);
});

Deno.test("a reference to a previous snapshot that is not an ID is refused", async () => {
  await using home = await createUpgradedHome();
  const { use, integrity, source } = await readConfigEntry(home, "app");
  await home.write(`${use}.previous.json`, JSON.stringify({ id: "../../../app", integrity, source }));
  await assertRefused(home, ROLLBACK, /previous.json is corrupt/);
});

Deno.test("a previous version that does not load is refused", async () => {
  await using home = await buildUpgradedHome({ before: 'throw new Error("obsolete");' });
  await setFirstEntryEnabled(home, true);
  await assertRefused(home, ROLLBACK, /does not load: .*obsolete\nThe current version stays/);
});

Deno.test("a plugin that was never upgraded has no previous version", async () => {
  await using home = await createHome({ config: "plugins: []\n" });
  await home.run(["plugins", "install", await writePackage(home, "app"), "--yes"]);
  await assertRefused(home, ROLLBACK, /app has no previous version/);
});

Deno.test("an upgrade that repairs a modified snapshot keeps the last intact one", async () => {
  await using home = await createUpgradedHome();
  await home.write(join((await readConfigEntry(home, "app")).use, "extra.ts"), "");
  await upgradeTo(home, "2.0.0");
  await home.run(ROLLBACK);
  assert.deepEqual(await readConfigEntry(home, "app"), home.firstEntry);
});

Deno.test("remove deletes the previous snapshot too", async () => {
  await using home = await createUpgradedHome();
  await home.run(["plugins", "remove", "app"]);
  assert.deepEqual(listSnapshots(home, "app"), []);
});
