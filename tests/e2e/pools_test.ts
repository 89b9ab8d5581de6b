import assert from "node:assert/strict";
import { join } from "node:path";
import { getPluginHealth } from "../support/faults.ts";
import { startModel } from "../support/model.ts";
import { listSandboxProcesses, SKIP_WITHOUT_PROCFS } from "../support/processes.ts";
import { reloadBySignal } from "../support/reload.ts";
import { getFixturePath, ROOT, sleep, startBulkhead, waitUntil } from "../support/server.ts";
import { createMiddlewareEntry, runThread } from "../support/threads.ts";

const SOURCE = await Deno.readTextFile(getFixturePath("pools/mod.ts"));
const IDLE_LIMITS = { idle_timeout_seconds: 1 };

let sharedServer, model;
Deno.test.beforeAll(async () => {
  model = startModel();
  sharedServer = await startBulkhead({ config: { model: model.config } });
});
Deno.test.afterAll(async () => {
  await sharedServer[Symbol.asyncDispose]();
  await model[Symbol.asyncDispose]();
});

/** The `config` and `files` of one copy of the fixture for each key of `entries`, which is its name and namespace. */
function createDeployment(entries, config = {}) {
  const plugins = Object.entries(entries).map(([name, entry]) => ({
    use: `./${name}`,
    ...entry,
    config: { namespace: name, ...entry.config },
  }));
  const files = Object.fromEntries(Object.keys(entries).map((name) => [`${name}/mod.ts`, SOURCE]));
  return { config: { ...config, plugins }, files };
}

/** Replaces the plugins of the shared server, and returns that server. */
async function deployPlugins({ config, files = {} }) {
  await reloadBySignal(sharedServer, { model: model.config });
  for (const [name, content] of Object.entries(files)) await sharedServer.home.write(name, content);
  await reloadBySignal(sharedServer, { model: model.config, ...config });
  return sharedServer;
}

const waitForIdle = (server, name) =>
  waitUntil(async () => (await getPluginHealth(server, name)).state === "idle");

Deno.test("one call's timeout fails neither a computing call nor one between two writes", async () => {
  const server = await deployPlugins(
    createDeployment({ pool: { limits: { timeout_seconds: 5, processes: 1 } } }),
  );
  const hanging = server.as("alice").action("pool", "hang");
  await sleep(3500);
  const replies = await Promise.all([
    hanging,
    server.as("bob").action("pool", "compute", { delayMs: 500, ms: 3000, usesCpu: false }),
    server.as("admin").action("pool", "write_twice", { ms: 2000 }),
  ]);
  assert.deepEqual(replies.map(({ status }) => status), [504, 200, 200]);
});

Deno.test("a call that waits behind another user's computation runs once, in another process", async () => {
  await using server = await startBulkhead(createDeployment({ pool: {} }));
  // The gateway sees a responsive process until it has sent the second call.
  const computing = server.as("alice").action("pool", "compute", { delayMs: 300, ms: 4000, usesCpu: false });
  await server.waitForLog(/compute started/);
  await sleep(500);
  const { status, body: pid } = await server.as("bob").action("pool", "count");
  assert.equal(status, 200);
  assert.notEqual(pid, (await computing).body);
  await server.stop();
  assert.equal(server.readLogs().filter(({ message }) => message === "count started").length, 1);
});

Deno.test("idle plugins and pinned ones", async (t) => {
  const frontend = { module: "idle.v1", code: "export default {};" };
  const server = await deployPlugins(createDeployment({
    timer: { limits: IDLE_LIMITS, config: { timer: true } },
    late: { limits: IDLE_LIMITS },
    idle: { limits: IDLE_LIMITS, config: { frontend } },
  }));
  const alice = server.as("alice");
  const getPid = async (name) => (await alice.action(name, "pid")).body;
  await alice.action("late", "register_tool");
  const [timerPid, latePid, idlePid] = [await getPid("timer"), await getPid("late"), await getPid("idle")];
  await waitForIdle(server, "idle");

  await t.step("an idle stop runs the shutdown callbacks", async () => {
    await server.waitForLog(/shutdown callback.*"idle"/);
  });
  await t.step("an idle plugin keeps its page, and a reload leaves it unchanged", async () => {
    const { entry } = (await alice.get("/api/plugins")).body.find(({ namespace }) => namespace === "idle");
    assert.equal((await alice.get(entry)).body, frontend.code);
    assert.match(await server.home.run(["reload"]), /Unchanged: timer, late, idle/);
  });
  await t.step("a call starts a process", async () => {
    const { status, body } = await alice.action("idle", "pid");
    assert.equal(status, 200);
    assert.notEqual(body, idlePid);
  });
  await t.step("a timer or a late tool keeps its process", async () => {
    assert.deepEqual([await getPid("timer"), await getPid("late")], [timerPid, latePid]);
  });
});

Deno.test("isolation: per_user", async (t) => {
  const server = await deployPlugins(createDeployment({
    own: { isolation: "per_user", permissions: { data: true } },
    granted: { isolation: "per_user", permissions: { shared_store: true } },
  }));
  const [alice, bob] = [server.as("alice"), server.as("bob")];

  for (const [resource, action] of [["process", "pid"], ["dataDir", "data_dir"]]) {
    await t.step(`each user has their own ${resource}`, async () => {
      const values = [];
      for (const user of [alice, bob, alice]) values.push((await user.action("own", action)).body);
      assert.deepEqual(values.map((value) => value === values[0]), [true, false, true]);
    });
  }
  await t.step("sharedStore needs permissions.shared_store", async () => {
    assert.match((await alice.action("own", "read_shared")).body, /shared_store: true/);
    assert.equal((await alice.action("granted", "read_shared")).body, "read");
  });
  await t.step("a late registration is refused", async () => {
    assert.match((await alice.action("own", "register_tool")).body, /only during install/);
    assert.ok((await bob.get("/api/tools")).body.every(({ name }) => name !== "late"));
  });
});

Deno.test("many plugins load under max_processes, and have no process once idle", {
  ignore: SKIP_WITHOUT_PROCFS,
}, async () => {
  // More than the 8 that load in parallel.
  const names = Array.from({ length: 10 }, (_, index) => `plugin${index}`);
  await using server = await startBulkhead(createDeployment(
    Object.fromEntries(names.map((name) => [name, { limits: IDLE_LIMITS }])),
    { sandbox: { max_processes: 3 } },
  ));
  assert.equal((await server.as("alice").get("/api/plugins")).body.length, names.length);
  assert.ok(listSandboxProcesses(server).length <= 3);
  await waitUntil(() => listSandboxProcesses(server).length === 0);
  assert.equal((await server.as("alice").action("plugin0", "pid")).status, 200);
});

Deno.test("nested wrap hooks complete when they need more than max_processes", async () => {
  model.otherwise = "Done";
  const plugins = ["outer", "inner"].map((name) => ({
    ...createMiddlewareEntry(name, "wrapModelCall"),
    use: `./${name}`,
  }));
  const source = await Deno.readTextFile(getFixturePath("agent/middleware.ts"));
  const server = await deployPlugins({
    config: { sandbox: { max_processes: 1 }, plugins },
    files: { "outer/mod.ts": source, "inner/mod.ts": source },
  });
  assert.equal((await runThread(server.as("alice"), "Hello")).answer, "Done");
});

Deno.test("20 simultaneous runs in 2,000-message threads pass through the redactor", async () => {
  model.otherwise = () => (model.script(), { text: "Done", delayMs: 500 });
  const permissions = { agent: ["middleware"] };
  const plugins = [
    { name: "history", use: getFixturePath("pools/history.ts"), permissions, limits: { memory_mb: 1024 } },
    { name: "redactor", use: join(ROOT, "plugins/examples/redactor"), permissions },
  ];
  const server = await deployPlugins({ config: { plugins } });
  const users = ["alice", "bob", "admin"].map(server.as);
  const runs = await Promise.all(
    Array.from({ length: 20 }, (_, index) => runThread(users[index % users.length], "Hello")),
  );
  assert.deepEqual(runs.map(({ done }) => done.detail ?? done.status), Array(20).fill("completed"));
  assert.equal((await getPluginHealth(server, "redactor")).restarts, 0);
});
