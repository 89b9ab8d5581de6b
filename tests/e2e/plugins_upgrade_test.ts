import assert from "node:assert/strict";
import { join } from "node:path";
import {
  assertRefused,
  cacheHome,
  listSnapshots,
  readConfigEntry,
  readConfigText,
  setFirstEntryEnabled,
  upgradeWithoutTestLoad,
  writeFiles,
  writePackage,
} from "../support/packages.ts";
import { openTerminal } from "../support/pty.ts";
import { createHome, seedUsers, startServer } from "../support/server.ts";

const INITIAL_PERMISSIONS = { net: ["a.example.com"], data: true };
const WIDER_PERMISSIONS = { net: ["a.example.com", "b.example.com"], env: ["TOKEN"], data: true };
const OPERATOR_LINES = "    config:\n      api_key: $THEIR_KEY # mine\n";
const UPGRADE = ["plugins", "upgrade", "app"];
const UPGRADE_WITH_YES = [...UPGRADE, "--yes"];

/** A home with version 1.0.0 of `app` installed from `home.source`, and a setting that the operator added. */
const createHomeWithApp = cacheHome(async () => {
  const home = await createHome({ config: "plugins: []\n", env: { THEIR_KEY: "key" } });
  const source = await writePackage(home, "app", { permissions: INITIAL_PERMISSIONS });
  await writeFiles(source, { "old.txt": "" });
  await home.run(["plugins", "install", source, "--yes"]);
  await home.configure((await readConfigText(home)).replace("    config:\n", OPERATOR_LINES));
  return Object.assign(home, { source });
});

const writeVersion = (home, version) =>
  writePackage(home, "app", { version, permissions: WIDER_PERMISSIONS });
const getServedVersion = async (server) => (await server.as("alice").action("app", "answer")).body;

Deno.test("an upgrade to identical files reports that the plugin is up to date", async () => {
  await using home = await createHomeWithApp();
  assert.match(await home.run(UPGRADE_WITH_YES), /app 1.0.0 is up to date/);
});

Deno.test("an upgrade from another source is refused", async () => {
  await using home = await createHomeWithApp();
  await assertRefused(home, [...UPGRADE_WITH_YES, await writePackage(home, "impostor")], /to another source/);
});

Deno.test("an upgrade without a terminal requires --yes", async () => {
  await using home = await createHomeWithApp();
  await writeVersion(home, "2.0.0");
  await assertRefused(home, UPGRADE, /no terminal to ask on/);
});

Deno.test("a version that does not load changes neither the old version nor the data directory", async () => {
  await using home = await createHomeWithApp();
  const dataDirectory = join(home.path, "plugin-data/app");
  await Deno.mkdir(dataDirectory, { recursive: true });
  await writeFiles(home.source, {
    "mod.ts": `export function install(host, config) {
      Deno.writeTextFileSync(host.dataDir + "/migrated", "");
      throw new Error("got " + config.api_key);
    }`,
  });
  await assertRefused(home, UPGRADE_WITH_YES, /app does not load: Error: got key\nThe old version stays/);
  assert.deepEqual([...Deno.readDirSync(dataDirectory)], []);
});

Deno.test("an upgrade lists the added, changed and removed files", async () => {
  await using home = await createHomeWithApp();
  await setFirstEntryEnabled(home, false);
  await writeVersion(home, "2.0.0");
  await Deno.rename(join(home.source, "old.txt"), join(home.source, "new.txt"));
  assert.match(
    await home.run(UPGRADE_WITH_YES),
    /1.0.0 → 2.0.0.*\n.*added: new.txt\n.*changed: mod.ts, plugin.json\n.*removed: old.txt/,
  );
});

Deno.test("an upgrade with --yes keeps the operator's settings and grants unchanged", async () => {
  await using home = await createHomeWithApp();
  await setFirstEntryEnabled(home, false);
  await writeVersion(home, "2.0.0");
  assert.match(await home.run(UPGRADE_WITH_YES), /variable TOKEN\n.*b.example.com.*\nThose are not granted/);
  assert.deepEqual((await readConfigEntry(home, "app")).permissions, INITIAL_PERMISSIONS);
  assert.ok((await readConfigText(home)).includes(OPERATOR_LINES));
});

Deno.test("an interactive upgrade adds the requested grants after a second confirmation", async () => {
  await using home = await createHomeWithApp();
  await writeVersion(home, "2.0.0");
  await using terminal = openTerminal(home, UPGRADE);
  for (const question of [/b.example.com.*\nUpgrade it\?/, /Also grant what it asks for\?/]) {
    await terminal.waitForOutput(question);
    await terminal.typeKeys("y\r");
  }
  assert.equal((await terminal.exited).code, 0, terminal.getScreenText());
  assert.deepEqual((await readConfigEntry(home, "app")).permissions, WIDER_PERMISSIONS);
});

Deno.test("a running server can restart the old version until it reloads", async () => {
  await using home = await createHomeWithApp();
  await using server = await startServer(home, { tokens: await seedUsers(home) });
  await writeVersion(home, "2.0.0");
  await home.run(UPGRADE_WITH_YES);
  assert.equal((await server.as("alice").action("app", "crash")).status, 502);
  assert.equal(await getServedVersion(server), "1.0.0");
  await home.run(["reload"]);
  assert.equal(await getServedVersion(server), "2.0.0");
});

Deno.test("an upgrade deletes the snapshots that neither the config nor a server uses", async () => {
  await using home = await createHomeWithApp();
  await using _server = await startServer(home);
  const [first] = listSnapshots(home, "app");
  await writeVersion(home, "2.0.0");
  await upgradeWithoutTestLoad(home, "app");
  await home.run(["reload"]);
  await writeVersion(home, "3.0.0");
  await upgradeWithoutTestLoad(home, "app");
  const names = listSnapshots(home, "app").map(({ name }) => name);
  assert.deepEqual([names.length, names.includes(first.name)], [2, false]);
});

Deno.test("a modified snapshot is not loaded, and an upgrade repairs it", async () => {
  await using home = await createHomeWithApp();
  await using server = await startServer(home, { tokens: await seedUsers(home) });
  await writeVersion(home, "2.0.0");
  await upgradeWithoutTestLoad(home, "app");
  const entry = join(home.path, (await readConfigEntry(home, "app")).use, "mod.ts");
  await Deno.writeTextFile(entry, (await Deno.readTextFile(entry)).replace("2.0.0", "6.6.6"));
  assert.match(await home.run(["plugins", "list"]), /app +2.0.0 +enabled, files changed/);
  assert.match((await home.cli(["reload"])).stderr, /integrity/);
  assert.equal(await getServedVersion(server), "1.0.0");
  await home.run(UPGRADE_WITH_YES);
  await home.run(["reload"]);
  assert.equal(await getServedVersion(server), "2.0.0");
});
