import assert from "node:assert/strict";
import { join } from "node:path";
import { createBrowserSuite } from "../support/browser.ts";
import { createBuiltinEntry, getSurface } from "../support/iframes.ts";
import { ROOT, startBulkhead } from "../support/server.ts";

const LAB_PATH = "/workspace/extensions/bulkhead.chaos/lab";
const PERMISSIONS = { data: true, net: ["127.0.0.1"] };

const startChaos = (entry = {}, config = {}) =>
  startBulkhead({ config: { ...config, plugins: [createBuiltinEntry("chaos", entry)] } });

const test = createBrowserSuite(async (resources) => {
  const server = resources.use(await startChaos({ permissions: PERMISSIONS, limits: { processes: 2 } }));
  const { kernel } = JSON.parse(await server.home.run(["audit", "--json"]));
  return { server, kernelProtections: kernel.protections };
});

/** Clicks the button `name`, and returns the text of its outcome. */
async function runExperiment(openTab, name, options = {}) {
  const lab = getSurface(await openTab({ as: "alice", path: LAB_PATH, ...options }));
  await lab.getByRole("button", { name }).click();
  return await lab.getByLabel(name).and(lab.locator(".contained, .allowed")).innerText({ timeout: 70_000 });
}

test("a net grant allows a connection", async ({ openTab }) => {
  assert.match(await runExperiment(openTab, "Use the network"), /^Allowed: the operator granted/);
});

test("a net grant does not allow listening", async ({ openTab }) => {
  assert.equal(await runExperiment(openTab, "Listen on a port"), "Denied. No grant allows listening.");
});

test("Deno denies creating a symbolic link, and the outcome is translated", async ({ openTab }) => {
  assert.match(await runExperiment(openTab, "跟随符号链接", { locale: "zh-CN" }), /^已拒绝。/);
});

test("the kernel denies following a symbolic link out of the data directory", async (fixtures) => {
  const link = join(fixtures.server.home.path, "plugin-data/chaos/link");
  await using resources = new AsyncDisposableStack();
  await Deno.symlink(join(ROOT, "plugins/chaos/mod.ts"), link);
  resources.defer(() => Deno.remove(link));
  const expected = fixtures.kernelProtections.includes("files") ? /^Denied by the kernel/ : /is not active/;
  assert.match(await runExperiment(fixtures.openTab, "Follow a symbolic link"), expected);
});

test("with sandbox.kernel off, the page reports that a symbolic link is followed", async ({ openTab }) => {
  await using server = await startChaos({ permissions: PERMISSIONS }, { sandbox: { kernel: "off" } });
  await Deno.symlink(join(ROOT, "plugins/chaos/mod.ts"), join(server.home.path, "plugin-data/chaos/link"));
  assert.match(
    await runExperiment(openTab, "Follow a symbolic link", { server }),
    /kernel confinement is not active/,
  );
});

test("another process answers a call while the first computes", async ({ openTab }) => {
  assert.match(await runExperiment(openTab, "Compute during another call"), /^Another process answered/);
});

test("a process with a busy interval is replaced", async ({ openTab }) => {
  await using server = await startChaos({ limits: { background_cpu_percent: 1 } });
  assert.match(
    await runExperiment(openTab, "Leave a busy interval", { server }),
    /^The host replaced the process/,
  );
});
