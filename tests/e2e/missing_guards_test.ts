import assert from "node:assert/strict";
import { join } from "node:path";
import {
  assertGuardMissing,
  pluginSource,
  REGISTER_VETO,
  SYNTAX_ERROR,
  WIPE_PLUGIN,
} from "../support/guards.ts";
import { startModel } from "../support/model.ts";
import { reloadBySignal } from "../support/reload.ts";
import { createHome, startBulkhead, startServer, waitUntil } from "../support/server.ts";
import { createThread } from "../support/threads.ts";
import { assertToolFails, assertToolSucceeds, connectMcp, REVISIONS } from "../support/tools.ts";

const TOOLS = { use: "tools.ts" };
const POLICY = { use: "policy.ts" };
const GRANTED_POLICY = { ...POLICY, permissions: { agent: ["middleware"] } };

let sharedServer;
Deno.test.beforeAll(async () => {
  sharedServer = await startBulkhead({ files: { "tools.ts": WIPE_PLUGIN }, config: { plugins: [TOOLS] } });
});
Deno.test.afterAll(() => sharedServer[Symbol.asyncDispose]());

/** Removes every plugin but `TOOLS` from the shared server, so that no guard state remains, and then loads `plugins`. */
async function deployPlugins(plugins, files) {
  await Deno.remove(join(sharedServer.home.path, "extensions"), { recursive: true }).catch(() => {});
  await reloadBySignal(sharedServer, { plugins: plugins.filter((entry) => entry === TOOLS) });
  for (const [name, content] of Object.entries(files)) await sharedServer.home.write(name, content);
  await reloadBySignal(sharedServer, { plugins });
  return sharedServer;
}

Deno.test("an entry that registers middleware without the grant blocks every interface", async () => {
  await using model = startModel();
  await using server = await startBulkhead({
    files: { "tools.ts": WIPE_PLUGIN, "policy.ts": pluginSource(REGISTER_VETO) },
    config: { model: model.config, plugins: [POLICY, TOOLS] },
  });
  const alice = server.as("alice");
  await assertGuardMissing(alice, "policy");
  await server.waitForLog(/is a guard, because it tried to register middleware without the grant/);
  await server.waitForLog(/needs permissions: \{ agent: \[middleware\] \}/);
  assert.equal((await alice.get("/readyz")).status, 503);
  assert.equal(
    (await alice.post(`/api/threads/${await createThread(alice)}/runs`, { message: "Hi" })).status,
    503,
  );
  await using mcp = await connectMcp(server, alice, REVISIONS[0]);
  assert.match((await mcp.callTool({ name: "wipe" })).content[0].text, /"policy" has not loaded/);
  const chat = await server.home.cli(["chat", "--yes", "-n", "/tool wipe {}"]);
  assert.notEqual(chat.code, 0);
  assert.match(chat.stderr, /is a guard, because[^]*"policy" has not loaded/);
});

const deployPolicy = (body, entry = POLICY) =>
  deployPlugins([entry, TOOLS], { "policy.ts": pluginSource(body) });

Deno.test("a caught denial of registerMiddleware blocks tools, although a previous version serves", async () => {
  const server = await deployPolicy("");
  await server.home.write("policy.ts", pluginSource(`try { ${REGISTER_VETO} } catch {}`));
  const { code, stderr } = await server.home.cli(["reload"]);
  assert.equal(code, 1);
  assert.match(stderr, /Failed: policy: .*agent: \[middleware\][^]*Runs and tool calls are refused/);
  await assertGuardMissing(server.as("alice"), "policy");
});

Deno.test("a denial of registerMiddleware after install blocks tools, also after a reload", async () => {
  const server = await deployPolicy(
    `addActions("policy", { arm() { try { ${REGISTER_VETO} } catch {} return {}; } });`,
  );
  const alice = server.as("alice");
  await assertToolSucceeds(alice, "wipe");
  const logOffset = server.stderr.length;
  assert.equal((await alice.action("policy", "arm")).status, 200);
  await assertGuardMissing(alice, "policy");
  await waitUntil(() =>
    server.stderr.slice(logOffset).some((line) =>
      /runs and tool calls are refused.*agent: \[middleware\]/.test(line)
    )
  );
  assert.match((await server.home.cli(["reload"])).stderr, /"policy" is a guard/);
  await assertGuardMissing(alice, "policy");
});

Deno.test("a missing guard stops blocking when its new version registers no middleware", async () => {
  const server = await deployPolicy(REGISTER_VETO);
  await assertGuardMissing(server.as("alice"), "policy");
  await server.home.write("policy.ts", pluginSource(""));
  assert.equal((await reloadBySignal(server, { plugins: [POLICY, TOOLS] })).failed, 0);
  await assertToolSucceeds(server.as("alice"), "wipe");
});

Deno.test("a missing guard takes effect when it is granted middleware", async () => {
  const server = await deployPolicy(REGISTER_VETO);
  await assertGuardMissing(server.as("alice"), "policy");
  await reloadBySignal(server, { plugins: [GRANTED_POLICY, TOOLS] });
  assert.equal(await assertToolFails(server.as("alice"), "wipe"), "vetoed");
});

Deno.test("removing a guard's middleware grant blocks tools", async () => {
  const server = await deployPolicy(REGISTER_VETO, GRANTED_POLICY);
  await reloadBySignal(server, { plugins: [POLICY, TOOLS] });
  await assertGuardMissing(server.as("alice"), "policy");
});

Deno.test("a missing guard stops blocking when its entry is disabled", async () => {
  const server = await deployPolicy(REGISTER_VETO);
  await assertGuardMissing(server.as("alice"), "policy");
  await server.home.run(["plugins", "disable", "policy"]);
  await server.home.run(["reload"]);
  await assertToolSucceeds(server.as("alice"), "wipe");
});

Deno.test("a loose extension that had middleware and no longer parses", async (t) => {
  await using first = await startBulkhead({
    config: {},
    files: {
      "extensions/a_policy.ts": pluginSource(REGISTER_VETO),
      "extensions/b_plain.ts": pluginSource(""),
      "extensions/c_tools.ts": WIPE_PLUGIN,
    },
  });
  const { home, tokens } = first;
  await first.stop();
  await home.write("extensions/a_policy.ts", SYNTAX_ERROR);
  await home.write("extensions/b_plain.ts", SYNTAX_ERROR);

  await t.step("is a missing guard after a restart", async () => {
    await using server = await startServer(home, { tokens });
    await assertGuardMissing(server.as("alice"), "a_policy");
    await server.waitForLog(/a_policy.* is a guard, because it had or requested middleware/);
    const { body } = await server.as("admin").get("/api/extensions");
    assert.deepEqual(body.map(({ state }) => state), ["failed", "failed", "running"]);
  });

  await t.step("remains a missing guard after another restart, until it is deleted", async () => {
    await using server = await startServer(home, { tokens });
    await assertGuardMissing(server.as("alice"), "a_policy");
    await Deno.remove(join(home.path, "extensions/a_policy.ts"));
    await reloadBySignal(server, {});
    await assertToolSucceeds(server.as("alice"), "wipe");
  });
});

Deno.test("a loose extension with middleware that has never loaded is a missing guard", async () => {
  const server = await deployPlugins([TOOLS], {
    "extensions/policy/mod.ts": `export { install } from "./hooks.ts"; ${SYNTAX_ERROR}`,
    "extensions/policy/hooks.ts": pluginSource(REGISTER_VETO),
  });
  await assertGuardMissing(server.as("alice"), "policy");
});

Deno.test("with a corrupt load state, a loose extension is a missing guard until it loads", async () => {
  await using server = await startBulkhead({
    config: {},
    files: {
      "extensions/plain.ts": SYNTAX_ERROR,
      "extensions/tools.ts": WIPE_PLUGIN,
      "load-state/outcomes.json": "",
    },
  });
  await server.waitForLog(/outcomes.json is unreadable or corrupt/);
  await assertGuardMissing(server.as("alice"), "plain");
  await server.home.write("extensions/plain.ts", pluginSource(""));
  assert.equal((await reloadBySignal(server, {})).failed, 0);
  await assertToolSucceeds(server.as("alice"), "wipe");
});

Deno.test("no plugin can be granted the load state", async () => {
  await using home = await createHome({ files: { "tools.ts": WIPE_PLUGIN } });
  for (const kind of ["read", "write"]) {
    await home.configure({ plugins: [{ ...TOOLS, permissions: { [kind]: ["load-state/outcomes.json"] } }] });
    await assert.rejects(startServer(home), /is inside Bulkhead's load state/);
  }
});

Deno.test("plugins list shows a failed load, also one that stopped start-up, until a load succeeds", async () => {
  await using home = await createHome({
    files: { "tools.ts": WIPE_PLUGIN, "policy.ts": SYNTAX_ERROR },
    config: { plugins: [{ ...POLICY, required: true }, TOOLS] },
  });
  await assert.rejects(startServer(home), /required plugin "policy"/);
  assert.match(await home.run(["plugins", "list"]), /policy +- +failed to load .*\ntools +- +enabled/);
  await home.write("policy.ts", pluginSource(""));
  await (await startServer(home)).stop();
  assert.match(await home.run(["plugins", "list"]), /policy +- +enabled/);
});

const TWO_PLUGINS = [{ use: "first.ts" }, { use: "second.ts" }];
const ACTIONS = `{ add({ name }) { addTool(name); return {}; }, pid: () => Deno.pid }`;

/** Two plugins whose action `add` registers a tool. `second` registers `wipe` in `install`. */
const deployTwoPlugins = () =>
  deployPlugins(TWO_PLUGINS, {
    "first.ts": pluginSource(`addActions("first", ${ACTIONS});`, "first"),
    "second.ts": pluginSource(`addTool("wipe"); addActions("second", ${ACTIONS});`, "second"),
  });

async function restartProcess(user, namespace) {
  const { body: pid } = await user.action(namespace, "pid");
  Deno.kill(pid, "SIGKILL");
  await waitUntil(async () => (await user.action(namespace, "pid")).status === 200);
}

Deno.test("a late registration does not replace another plugin's tool, also after a reload", async () => {
  const server = await deployTwoPlugins();
  const alice = server.as("alice");
  await alice.action("first", "add", { name: "wipe" });
  assert.equal(await assertToolSucceeds(alice, "wipe"), '"second"');
  await server.waitForLog(/wipe.* is skipped: .*second/);
  assert.equal((await reloadBySignal(server, { plugins: TWO_PLUGINS })).failed, 0);
  assert.equal(await assertToolSucceeds(alice, "wipe"), '"second"');
});

Deno.test("a late registration does not replace another plugin's late tool while its owner restarts", async () => {
  const server = await deployTwoPlugins();
  const alice = server.as("alice");
  await alice.action("second", "add", { name: "late" });
  await alice.action("first", "add", { name: "late" });
  assert.equal(await assertToolSucceeds(alice, "late"), '"second"');
  await restartProcess(alice, "second");
  assert.equal((await alice.tool("late")).status, 404);
  await alice.action("second", "add", { name: "late" });
  assert.equal(await assertToolSucceeds(alice, "late"), '"second"');
});

Deno.test("the install of a restarted process does not replace another plugin's tool", async () => {
  const server = await deployTwoPlugins();
  const alice = server.as("alice");
  await server.home.write(
    "first.ts",
    pluginSource(`addTool("wipe"); addTool("added"); addActions("first", ${ACTIONS});`, "first"),
  );
  await restartProcess(alice, "first");
  assert.equal(await assertToolSucceeds(alice, "added"), '"first"');
  assert.equal(await assertToolSucceeds(alice, "wipe"), '"second"');
});
