import assert from "node:assert/strict";
import { join } from "node:path";
import { createToolExtension, listChildProcesses, PROBE } from "../support/launcher.ts";
import { createPackageFiles, readConfigEntry, writeFiles } from "../support/packages.ts";
import { reloadBySignal } from "../support/reload.ts";
import { createHome, seedUsers, startBulkhead, startServer, waitUntil } from "../support/server.ts";

const createConfig = (config, entry = {}) => ({ plugins: [{ use: "probe", config, ...entry }] });

const INITIAL_CONFIG = createConfig({ version: 0 });

let server;
Deno.test.beforeAll(async () => {
  const files = { "probe/mod.ts": PROBE, "broken.ts": `throw new Error("load failure");` };
  server = await startBulkhead({ config: INITIAL_CONFIG, files });
});
Deno.test.beforeEach(async () => {
  await Deno.remove(join(server.home.path, "extensions/extra.ts")).catch(() => {});
  await reloadBySignal(server, INITIAL_CONFIG);
});
Deno.test.afterAll(() => server[Symbol.asyncDispose]());

const inspectProbe = async (target = server) => (await target.as("alice").action("probe", "about")).body;
const listToolNames = async () => (await server.as("alice").get("/api/tools")).body.map(({ name }) => name);

Deno.test("5 reloads under load fail no request and leave no process", async () => {
  let isReloading = true;
  const statuses = new Set();
  const callers = Array.from({ length: 4 }, async () => {
    while (isReloading) statuses.add((await server.as("alice").action("probe", "wait", { ms: 20 })).status);
  });
  try {
    for (let version = 1; version <= 5; version++) {
      await server.home.configure(createConfig({ version }));
      assert.match(await server.home.run(["reload"]), /Loaded: probe/);
      assert.equal((await inspectProbe()).config.version, version);
    }
  } finally {
    isReloading = false;
    await Promise.all(callers);
  }
  assert.deepEqual([...statuses], [200]);
  await waitUntil(() => listChildProcesses(server.pid).length === 2, "the gateway and one sandbox to remain");
});

Deno.test("an unchanged plugin keeps its process through simultaneous reloads", async () => {
  const { pid } = await inspectProbe();
  const outputs = await Promise.all([1, 2, 3].map(() => server.home.run(["reload"])));
  for (const output of outputs) assert.match(output, /Unchanged: probe/);
  assert.equal((await inspectProbe()).pid, pid);
});

Deno.test("SIGHUP loads a new extension", async () => {
  await server.home.write("extensions/extra.ts", createToolExtension("extra"));
  Deno.kill(server.pid, "SIGHUP");
  await waitUntil(async () => (await listToolNames()).includes("extra"));
});

Deno.test("a reload removes a deleted extension", async () => {
  await server.home.write("extensions/extra.ts", createToolExtension("extra"));
  await reloadBySignal(server, INITIAL_CONFIG);
  await Deno.remove(join(server.home.path, "extensions/extra.ts"));
  assert.match(await server.home.run(["reload"]), /Removed: extra/);
  assert(!(await listToolNames()).includes("extra"));
});

Deno.test("a reload applies a change to agents", async () => {
  assert.notDeepEqual(await listToolNames(), []);
  await server.home.configure({ ...INITIAL_CONFIG, agents: { default: { tool_groups: [] } } });
  await server.home.run(["reload"]);
  assert.deepEqual(await listToolNames(), []);
});

Deno.test("a reload names the keys that need a restart", async () => {
  await server.home.configure({ ...INITIAL_CONFIG, model: { name: "m", base_url: "http://127.0.0.1:1" } });
  assert.match(await server.home.run(["reload"]), /Needs a restart: model \(new host 127.0.0.1:1\)$/);
  await server.home.configure({ ...INITIAL_CONFIG, limits: { user_storage_mb: 1 } });
  assert.match(await server.home.run(["reload"]), /Needs a restart: limits$/);
});

for (
  const [problem, config] of Object.entries({
    "an unknown key": "plugins: []\nsever: {}",
    "a refused grant": createConfig({}, { permissions: { write: ["probe"] } }),
  })
) {
  Deno.test(`a reload with ${problem} changes nothing`, async () => {
    await server.home.configure(config);
    const { code, stderr } = await server.home.cli(["reload"]);
    assert.equal(code, 1);
    assert.match(stderr, /config.yaml:2: .*\nNothing was changed/);
    assert.equal((await inspectProbe()).config.version, 0);
  });
}

Deno.test("a version that fails to load leaves the previous one serving, and able to restart", async () => {
  await server.home.configure({ plugins: [{ name: "probe", use: "broken.ts" }] });
  const { code, stderr } = await server.home.cli(["reload"]);
  assert.equal(code, 1);
  assert.match(stderr, /Failed: probe: .*load failure/);
  const { pid } = await inspectProbe();
  Deno.kill(pid, "SIGKILL");
  await waitUntil(
    async () => ![pid, undefined].includes((await inspectProbe()).pid),
    "the previous version to restart",
  );
  assert.equal((await inspectProbe()).config.version, 0);
});

Deno.test("a plugin that is installed as a package", async (t) => {
  await using home = await createHome({ config: "plugins: []\n" });
  const files = { ...createPackageFiles("probe"), "mod.ts": PROBE };
  await home.run(["plugins", "install", await writeFiles(join(home.root, "probe"), files), "--yes"]);
  const snapshotPath = join(home.path, (await readConfigEntry(home, "probe")).use);
  await using packageServer = await startServer(home, { tokens: await seedUsers(home) });

  await t.step("has its snapshot locked against deletion", async () => {
    using snapshot = await Deno.open(snapshotPath);
    assert.equal(await snapshot.tryLock(true), false);
  });

  await t.step("has its integrity checked again when its sandbox restarts", async () => {
    const { pid } = await inspectProbe(packageServer);
    await Deno.writeTextFile(join(snapshotPath, "mod.ts"), `console.log("tampered code ran");\n${PROBE}`);
    Deno.kill(pid, "SIGKILL");
    await packageServer.waitForLog(/fails its integrity check/);
    assert.doesNotMatch(packageServer.stderr.join(), /tampered code ran/);
  });
});
