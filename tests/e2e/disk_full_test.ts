import assert from "node:assert/strict";
import { callLedger, createLedgerConfig } from "../support/ledger.ts";
import { listSandboxProcesses } from "../support/processes.ts";
import { createClient, createHome, seedUsers, sleep, startServer, waitUntil } from "../support/server.ts";
import { mountSmallDisk, NO_MOUNT_NAMESPACE } from "../support/small_disk.ts";

const createExtension = (name) =>
  `export const install = (host) => host.registerTool({ name: "${name}", description: "Test.", handler: () => "ok" });`;

const ignore = NO_MOUNT_NAMESPACE;
const resources = new AsyncDisposableStack();
let home, disk, server, alice;

const getReadiness = async () => (await createClient(server.url).get("/readyz")).status;
const setValue = (key, value) => alice.action("test.ledger", "set", { key, value });

Deno.test.beforeAll(async () => {
  if (ignore) return;
  const files = { "extensions/first.ts": createExtension("first") };
  home = resources.use(await createHome({ config: createLedgerConfig(), files }));
  const tokens = await seedUsers(home);
  disk = resources.use(await mountSmallDisk(home));
  server = resources.use(await startServer(home, { tokens }));
  alice = server.as("alice");
  await callLedger(alice, "set", { key: "before", value: "kept" });
  disk.runShell("cat >extensions/second.ts", createExtension("second"));
});

Deno.test.beforeEach(() => ignore || disk.fill());
Deno.test.afterAll(() => resources.disposeAsync());

Deno.test("on a full disk, a server becomes unready with no other traffic", { ignore }, async () => {
  await waitUntil(async () => await getReadiness() === 503);
});

Deno.test("on a full disk, a server rejects writes, serves reads and stays unready", { ignore }, async () => {
  await waitUntil(async () => await getReadiness() === 503);
  assert.equal((await setValue("during", "x".repeat(200_000))).status, 503);
  assert.equal(await callLedger(alice, "get", { key: "before" }), "kept");
  for (let index = 0; index < 5; index++, await sleep(500)) assert.equal(await getReadiness(), 503);
});

Deno.test("on a full disk, a server restarts killed plugins", { ignore }, async () => {
  const killedPids = listSandboxProcesses(server).map(({ pid }) => pid);
  assert.equal(killedPids.length, 2);
  for (const pid of killedPids) Deno.kill(pid, "SIGKILL");
  disk.fill();
  await waitUntil(() =>
    listSandboxProcesses(server).filter(({ pid }) => !killedPids.includes(pid)).length === 2
  );
  await waitUntil(async () => (await alice.action("test.ledger", "get", { key: "before" })).body === "kept");
  await waitUntil(async () => (await alice.tool("first")).status === 200);
});

Deno.test(
  "on a full disk, a server answers reload with an error that names the cause",
  { ignore },
  async () => {
    const { code, stderr } = await home.cli(["reload"], { signal: AbortSignal.timeout(60_000) });
    assert.equal(code, 1);
    assert.match(stderr, /could not write its report .* If the disk is full/);
    await server.waitForLog(/cannot answer.*No space left/);
    assert.equal(disk.runShell("ls run/servers/*/"), "");
  },
);

Deno.test(
  "on a full disk, a server reloads on SIGHUP, and keeps the running plugins",
  { ignore },
  async () => {
    const countReloads = () => server.readLogs().filter(({ message }) => message === "reloaded").length;
    const previousCount = countReloads();
    Deno.kill(server.pid, "SIGHUP");
    await waitUntil(() => countReloads() > previousCount);
    assert.equal((await alice.tool("first")).status, 200);
  },
);

Deno.test(
  "on a full disk, a server becomes ready with no other traffic once space is freed",
  { ignore },
  async () => {
    await waitUntil(async () => await getReadiness() === 503);
    assert.equal((await setValue("during", "x".repeat(200_000))).status, 503);
    disk.free();
    await waitUntil(async () => await getReadiness() === 200);
    assert.equal(await callLedger(alice, "get", { key: "during" }), null);
    assert.equal((await setValue("after", "x".repeat(200_000))).status, 200);
  },
);

Deno.test("on a full disk, a server reloads once space is freed", { ignore }, async () => {
  disk.free();
  assert.match(await home.run(["reload"]), /^Reloaded\./);
  assert.equal((await alice.tool("second")).status, 200);
});
