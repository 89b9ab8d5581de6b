import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { createFaultsEntry, createProbeEntry, getPluginHealth } from "../support/faults.ts";
import {
  inspectProcess,
  listChildProcesses,
  listSandboxProcesses,
  SKIP_WITHOUT_PROCFS,
  waitUntilIdle,
} from "../support/processes.ts";
import { createHome, getFixturePath, sleep, startBulkhead, waitUntil } from "../support/server.ts";

const createFaultyEntry = (name, more = {}) => ({
  name,
  use: `${getFixturePath("faults")}:${name}`,
  ...more,
});
const createNamedProbeEntry = (name, config) =>
  createProbeEntry(config, { name, use: `${getFixturePath("core/probe.ts")}:${name}` });

Deno.test(
  "a load is all or nothing, and never stops a later plugin",
  { ignore: SKIP_WITHOUT_PROCFS },
  async () => {
    const limits = { timeout_seconds: 3 };
    const inline = { module: "probe.v1", code: "export default {};" };
    const plugins = [
      createFaultyEntry("hangsInInstall", { limits }),
      createFaultyEntry("spinsInInstall", { limits }),
      createFaultyEntry("crashesInInstall"),
      createFaultyEntry("throwsAfterRegistering"),
      createFaultyEntry("missingExport"),
      { ...createFaultsEntry(), enabled: false },
      createProbeEntry({ frontend: inline }),
      createNamedProbeEntry("second", {}),
      createNamedProbeEntry("third", { namespace: "third", frontend: inline }),
    ];
    await using server = await startBulkhead({ config: { plugins } });
    const admin = server.as("admin");
    const errors = Object.fromEntries(
      (await admin.get("/api/extensions")).body.map(({ name, error }) => [name, error]),
    );
    assert.match(errors.hangsInInstall, /install took more than 3 s/);
    assert.match(errors.spinsInInstall, /install took more than 3 s/);
    assert.match(errors.crashesInInstall, /did not load: it (crashed|exited)/);
    assert.equal(errors.throwsAfterRegistering, "Error: Changed my mind.");
    assert.match(errors.missingExport, /does not export a function named "missingExport"/);
    assert.equal(errors.probe, null);
    assert.match(errors.second, /^Duplicate plugin namespace/);
    assert.match(errors.third, /^Duplicate browser module/);
    assert.ok(!("faults" in errors));
    assert.match((await server.waitForLog(/failed to load.*Changed my mind/)).stack, /faults\/mod\.ts:\d+/);

    assert.deepEqual((await admin.get("/api/plugins")).body.map(({ namespace }) => namespace), ["probe"]);
    assert.ok((await admin.get("/api/tools")).body.every(({ name }) => name !== "rolled_back"));
    assert.equal((await server.as("alice").get("/api/extensions")).status, 403);
    await waitUntilIdle(server);
    assert.equal(listSandboxProcesses(server).length, 1);
  },
);

Deno.test("a required plugin that fails to load stops start-up, after the others have shut down", async () => {
  const plugins = [
    createProbeEntry({ callbacks: ["only"] }),
    createFaultyEntry("throwsAfterRegistering", { required: true }),
  ];
  await using home = await createHome({ config: { plugins } });
  const { code, stdout, stderr } = await home.cli(["serve", "--port", "0"]);
  assert.notEqual(code, 0);
  assert.doesNotMatch(stdout, /listening/);
  assert.match(stderr, /The required plugin "throwsAfterRegistering" did not load: Error: Changed my mind/);
  assert.match(stderr, /shutdown only/);
});

Deno.test("a crash loop backs off, disturbs no other plugin, and ends when its cause does", async () => {
  await using server = await startBulkhead({
    config: {
      plugins: [createFaultyEntry("crashLoop", { permissions: { data: true } }), createProbeEntry()],
    },
    files: { "plugin-data/crashLoop/crash": "" },
  });
  const data = join(server.home.path, "plugin-data/crashLoop");
  const starts = await waitUntil(async () => {
    await sleep(200);
    assert.equal((await server.as("alice").action("probe", "echo")).status, 200);
    const times = (await Deno.readTextFile(join(data, "starts"))).trim().split("\n").map(Number);
    return times.length >= 7 && times;
  });
  assert.ok(starts[6] - starts[5] >= 1600);
  await Deno.remove(join(data, "crash"));
  await waitUntil(async () =>
    (await server.as("alice").action("loop", "slow_await", { ms: 100 })).status === 200
  );
  assert.equal((await getPluginHealth(server, "crashLoop")).state, "running");
});

Deno.test("SIGTERM lets calls finish, and then runs shutdown callbacks in reverse order", async () => {
  const plugins = [
    createProbeEntry({ callbacks: ["first", "failing", "last"] }),
    createNamedProbeEntry("second", { namespace: "b", callbacks: ["later plugin"] }),
  ];
  await using server = await startBulkhead({ config: { plugins } });
  const alice = server.as("alice");
  const reply = alice.action("probe", "wait", { ms: 1000 });
  await waitUntil(async () =>
    (await alice.action("probe", "store", { method: "get", args: ["began"] })).body
  );
  assert.equal((await server.stop()).code, 0);
  assert.equal((await reply).status, 200);
  assert.deepEqual(
    server.readLogs().map(({ message }) => message).filter((message) => message.startsWith("shutdown ")),
    ["shutdown later plugin", "shutdown last", "shutdown failing", "shutdown first"],
  );
});

Deno.test("kill -9 of the launcher leaves no process and no socket, even of a spinning plugin", {
  ignore: SKIP_WITHOUT_PROCFS,
}, async () => {
  await using server = await startBulkhead({
    config: { plugins: [createFaultsEntry(), createProbeEntry()] },
  });
  const pid = (await server.as("alice").action("faults", "pid")).body;
  const { ticks, args } = inspectProcess(pid);
  await server.as("alice").action("faults", "background_spin");
  await waitUntil(() => inspectProcess(pid).ticks > ticks + 20);
  const children = listChildProcesses(server.pid);
  assert.equal(children.length, 3);
  await server.stop("SIGKILL");
  await waitUntil(() => children.every(({ pid }) => !inspectProcess(pid)), "the children to end");
  assert.ok(!existsSync(args.join(" ").match(/unix:(\S+)\/link\.sock/)[1]));
});
