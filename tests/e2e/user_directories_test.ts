import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { getPluginHealth } from "../support/faults.ts";
import { getFixturePath, startBulkhead, waitUntil } from "../support/server.ts";

const startPerUserProbe = async (limits = {}) =>
  await startBulkhead({
    files: { "probe.ts": await Deno.readTextFile(getFixturePath("launcher/probe.ts")) },
    config: { plugins: [{ use: "probe.ts", isolation: "per_user", permissions: { data: true }, limits }] },
  });

let server;
Deno.test.beforeAll(async () => server = await startPerUserProbe());
Deno.test.afterAll(() => server[Symbol.asyncDispose]());

const callProbe = async (user, action, payload = {}, target = server) =>
  (await target.as(user).action("probe", action, payload)).body;

/** Writes a file to the user's `dataDir`, and returns its path. */
async function writeUserFile(user, bytes = 1, target = server) {
  const path = join((await callProbe(user, "about", {}, target)).dataDir, "file");
  assert.deepEqual(await callProbe(user, "write", { path, bytes }, target), {});
  return path;
}

/** The paths of users' directories in the home that contain `text`. */
const listUserPaths = ({ home }, text) =>
  ["plugin-data/.users", "run/user-sandboxes"]
    .flatMap((root) => readdirSync(join(home.path, root), { recursive: true }))
    .filter((path) => path.includes(text));

Deno.test("a user's process can neither read nor write another user's dataDir", async () => {
  const path = await writeUserFile("alice");
  assert.match((await callProbe("bob", "read", { path })).error, /Requires read/);
  assert.match((await callProbe("bob", "write", { path })).error, /Requires write/);
});

Deno.test("a user's process cannot write to the plugin's own data directory", async () => {
  const path = join(server.home.path, "plugin-data/probe/file");
  assert.match((await callProbe("alice", "write", { path })).error, /Requires write/);
});

Deno.test("`caches` is private to a user", async () => {
  assert.deepEqual(await callProbe("alice", "cache", { bytes: 1 }), { value: true });
  assert.deepEqual(await callProbe("bob", "cache"), { value: false });
});

Deno.test("the listing shows each process with its user and usage", async () => {
  const { pid } = await callProbe("alice", "about");
  const process = (await getPluginHealth(server, "probe")).processes.find((entry) => entry.pid === pid);
  assert.equal(process.username, "alice");
  assert(process.memory_bytes > 10 << 20 && process.cpu_seconds > 0, JSON.stringify(process));
});

Deno.test("storage_mb limits the directories of all users together", async () => {
  await using limited = await startPerUserProbe({ storage_mb: 1 });
  await writeUserFile("alice", 600_000, limited);
  const path = join((await callProbe("bob", "about", {}, limited)).dataDir, "file");
  await callProbe("bob", "write", { path, bytes: 600_000 }, limited);
  await limited.waitForLog(/limits.storage_mb/);
});

const listProcessIds = async () => (await getPluginHealth(server, "probe")).processes.map(({ pid }) => pid);

// The next three tests disable alice, remove bob and remove the plugin. Add tests that use `server` above them.
Deno.test("users disable stops that user's process and keeps their directories", async () => {
  const path = await writeUserFile("alice");
  const [alice, bob] = [await callProbe("alice", "about"), await callProbe("bob", "about")];
  await server.home.run(["users", "disable", "alice"]);
  await waitUntil(async () => !(await listProcessIds()).includes(alice.pid));
  assert.deepEqual([await listProcessIds(), (await Deno.stat(path)).size], [[bob.pid], 1]);
});

Deno.test("users remove deletes that user's directories only", async () => {
  const adminPath = await writeUserFile("admin");
  const bobId = (await writeUserFile("bob")).split("/").at(-2);
  await server.home.run(["users", "remove", "bob"]);
  assert.deepEqual(listUserPaths(server, bobId), []);
  assert.equal((await Deno.stat(adminPath)).size, 1);
});

Deno.test("plugins remove --purge deletes the directories of every user", async () => {
  await writeUserFile("admin");
  await server.home.run(["plugins", "remove", "probe", "--purge"]);
  assert.deepEqual(listUserPaths(server, "probe"), []);
});

Deno.test("users remove stops that user's process, and deletes the directories that it recreates", async () => {
  const plugin = `export function install(host) {
    host.onShutdown(async () => {
      if (!host.dataDir.includes(".users")) return;
      await Deno.mkdir(host.dataDir, { recursive: true });
      console.log("recreated dataDir");
    });
    const backend = [{ name: "about", handler: () => ({ dataDir: host.dataDir }) }];
    host.plugin({ namespace: "probe", title: "Probe", enabled: true, backend });
  }`;
  await using other = await startBulkhead({
    files: { "probe.ts": plugin },
    config: {
      // Landlock would deny recreating the directory.
      sandbox: { kernel: "off" },
      plugins: [{ use: "probe.ts", isolation: "per_user", permissions: { data: true } }],
    },
  });
  const bobId = (await callProbe("bob", "about", {}, other)).dataDir.split("/").at(-1);
  await other.home.run(["users", "remove", "bob"]);
  await other.waitForLog(/recreated dataDir/);
  await waitUntil(() => listUserPaths(other, bobId).length === 0);
});
