import assert from "node:assert/strict";
import { join } from "node:path";
import {
  assertNeedsApproval,
  pluginSource,
  reloadWith,
  SYNTAX_ERROR,
  WIPE_PLUGIN,
} from "../support/guards.ts";
import { listChildProcesses } from "../support/launcher.ts";
import { readConfigText, writePackage } from "../support/packages.ts";
import { createHome, startBulkhead, startServer, waitUntil } from "../support/server.ts";
import { ensureConfig } from "../support/reload.ts";
import { answerApproval, startRun } from "../support/threads.ts";
import { assertToolSucceeds, connectMcp, REVISIONS } from "../support/tools.ts";

const FILES = {
  "tools.ts": pluginSource(`addTool("wipe");
    addActions("tools", { add({ name, group }) { addTool(name, { group }); return {}; } });`),
  "policy.ts": pluginSource(""),
  "broken.ts": SYNTAX_ERROR,
};
const TOOLS = { use: "tools.ts" };
const createApprovalConfig = (...approve) => ({ plugins: [{ use: "policy.ts", approve }, TOOLS] });

/** The entry `local` approves a tool of the entry `tools`, and the default agent lists that tool's group. */
const CROSS_REFERENCES = {
  files: {
    "tools.ts": pluginSource(`addTool("wipe", { group: "admin" });`),
    "local.ts": WIPE_PLUGIN.replace('"wipe"', '"local"'),
  },
  config: {
    agents: { default: { tool_groups: ["admin"] } },
    plugins: [TOOLS, { use: "local.ts", approve: ["wipe"] }],
  },
};

const resources = new AsyncDisposableStack();
/** Tests share these servers. `emptyServer` never loads a plugin, so it has no record of any plugin's tools. */
let approvalServer, emptyServer, crossReferenceServer;

Deno.test.beforeAll(async () => {
  const startSharedServer = async (options) => resources.use(await startBulkhead(options));
  approvalServer = await startSharedServer({ files: FILES, config: createApprovalConfig("wipe") });
  emptyServer = await startSharedServer({ files: FILES, config: {} });
  crossReferenceServer = await startSharedServer({
    ...CROSS_REFERENCES,
    files: { ...FILES, ...CROSS_REFERENCES.files },
  });
});
Deno.test.afterAll(() => resources.disposeAsync());

Deno.test("the approve list of an entry that fails to load applies on every interface", async () => {
  await using server = await startBulkhead({
    files: FILES,
    config: { plugins: [{ use: "broken.ts", approve: ["wipe", "its_own_tool"] }, TOOLS] },
  });
  const alice = server.as("alice");
  await assertNeedsApproval(alice, "wipe");
  await server.waitForLog(/its_own_tool.*matches no tool/);
  await using mcp = await connectMcp(server, alice, REVISIONS[0]);
  assert.match((await mcp.callTool({ name: "wipe" })).content[0].text, /needs a person's approval/);
  const run = await startRun(alice, { tool: { name: "wipe" } });
  await answerApproval(alice, run.threadId, (await run.next("approval")).approval, false);
  assert.doesNotMatch((await run.finished).raw, /\\"ran\\"/);
  const { stdout, stderr } = await server.home.cli(["chat", "-n", "/tool wipe {}"]);
  assert.match(stdout + stderr, /needs a person's approval/);
});

Deno.test("an unmatched name stops start-up with a suggestion", async () => {
  await using home = await createHome({ files: FILES });
  await home.configure(createApprovalConfig("Wipe"));
  await assert.rejects(
    startServer(home),
    /exit code 1[^]*config.yaml:2: approve .*"Wipe".*did you mean "wipe"\?/,
  );
  await home.configure({ agents: { default: { tool_groups: ["Files"] } } });
  await assert.rejects(startServer(home), /agents.default.tool_groups lists "Files".*did you mean "files"\?/);
});

async function useApprovalServer(...approve) {
  await ensureConfig(approvalServer, createApprovalConfig(...approve));
  return approvalServer;
}

for (
  const [key, config] of Object.entries({
    approve: createApprovalConfig("wpie"),
    tool_groups: { ...createApprovalConfig(), agents: { other: { tool_groups: ["none"] } } },
  })
) {
  Deno.test(`a reload with an unmatched name in ${key} changes nothing and leaves no process`, async () => {
    const server = await useApprovalServer("wipe");
    const { code, stderr } = await reloadWith(server, config);
    assert.equal(code, 1);
    assert.match(stderr, /matches no tool.*\nNothing was changed/);
    await assertNeedsApproval(server.as("alice"), "wipe");
    await waitUntil(
      () => listChildProcesses(server.pid).length === 3,
      "the gateway and two sandboxes to remain",
    );
  });
}

Deno.test("a pattern covers tools that are registered later", async () => {
  const server = approvalServer;
  const alice = server.as("alice");
  const agents = { default: { tool_groups: ["extensions", "release*"] } };
  assert.equal((await reloadWith(server, { ...createApprovalConfig("deploy_*"), agents })).code, 0);
  await alice.action("tools", "add", { name: "deploy_web", group: "releases" });
  await alice.action("tools", "add", { name: "redeploy_web" });
  await assertNeedsApproval(alice, "deploy_web");
  await assertToolSucceeds(alice, "redeploy_web");
});

Deno.test("a reload refuses the exact name of a late tool, as the next start would", async () => {
  const server = await useApprovalServer();
  await server.as("alice").action("tools", "add", { name: "publish_web" });
  await assertToolSucceeds(server.as("alice"), "publish_web");
  const { stderr } = await reloadWith(server, createApprovalConfig("publish_web"));
  assert.match(stderr, /pattern such as "publish_web\*"/);
});

Deno.test("a new approve list applies to a previous version that keeps serving, ignoring case", async () => {
  const server = await useApprovalServer();
  await assertToolSucceeds(server.as("alice"), "wipe");
  const { stderr } = await reloadWith(server, {
    plugins: [{ name: "tools", use: "broken.ts", approve: ["Wipe"] }],
  });
  assert.match(stderr, /previous version of "tools" keeps serving/);
  await assertNeedsApproval(server.as("alice"), "wipe");
});

Deno.test("an approve list applies to file tools while extensions are off", async () => {
  const server = emptyServer;
  const config = { ...createApprovalConfig("wipe", "delete"), extensions: { enabled: false } };
  assert.equal((await reloadWith(server, config)).code, 0);
  await assertNeedsApproval(server.as("alice"), "delete");
});

Deno.test("the standard tool groups are valid with no plugin", async () => {
  const server = emptyServer;
  const config = { agents: { default: { tool_groups: ["extensions", "files"] } } };
  assert.equal((await reloadWith(server, config)).code, 0);
});

Deno.test("check accepts a plugin whose approve list names another plugin's tool", async () => {
  await using home = await createHome(CROSS_REFERENCES);
  assert.match(await home.run(["check", join(home.path, "local.ts")]), /local is valid/);
});

Deno.test("dev serves a plugin whose approve list names another plugin's tool", async () => {
  await using home = await createHome(CROSS_REFERENCES);
  await using server = await startServer(home, { args: ["dev", join(home.path, "local.ts"), "--port", "0"] });
  assert.equal((await server.as("anonymous").get("/readyz")).status, 200);
});

Deno.test("upgrade accepts a plugin whose approve list names another plugin's tool", async () => {
  await ensureConfig(crossReferenceServer, CROSS_REFERENCES.config);
  const { home } = crossReferenceServer;
  await home.run(["plugins", "install", await writePackage(home, "policy"), "--yes"]);
  const config = await readConfigText(home);
  await home.configure(config.replace(/^( +)- name: policy$/m, "$&\n$1  approve: [wipe]"));
  await writePackage(home, "policy", { version: "2.0.0" });
  await home.run(["plugins", "upgrade", "policy", "--yes"]);
  assert.match(await home.run(["reload"]), /Loaded: policy/);
});

Deno.test("the tools of a disabled plugin remain valid names, at a reload and the next start", async () => {
  const server = crossReferenceServer;
  await ensureConfig(server, CROSS_REFERENCES.config);
  await server.home.run(["plugins", "disable", "tools"]);
  assert.match(await server.home.run(["reload"]), /Removed: tools/);
  await (await startServer(server.home)).stop();
});

Deno.test("remove names each approve list that refers to the plugin's tools", async () => {
  const { config } = CROSS_REFERENCES;
  const server = crossReferenceServer;
  await ensureConfig(server, {
    ...config,
    plugins: [...config.plugins, { name: "second", use: "policy.ts", approve: ["wipe"] }],
  });
  const output = await server.home.run(["plugins", "remove", "tools"]);
  assert.match(output, /approve of "local" lists "wipe".*\napprove of "second" lists "wipe"/);
});
