import assert from "node:assert/strict";
import { createProbeEntry, getPluginHealth } from "../support/faults.ts";
import { getFixturePath, startBulkhead, waitUntil } from "../support/server.ts";

const late = {
  name: "late",
  use: getFixturePath("core/late_guard.ts"),
  permissions: { agent: ["middleware"] },
};
const createSecondEntry = (config) =>
  createProbeEntry(config, { name: "second", use: `${getFixturePath("core/probe.ts")}:second` });
const FILES = {
  "odd/mod.ts": `export const install = (host) => host.plugin({
    namespace: "odd", title: "Odd", enabled: true,
    frontend: { module: "odd.v1", root: "./ui" },
    backend: [{ name: "throw", handler() { throw { code: "E_ODD" }; } }],
  });`,
  "odd/ui/ui_manifest.json": '{"schema_version":1,"entry":"index.mjs","files":["index.mjs"]}',
  "odd/ui/index.mjs": "export default {};",
};

let server, alice;
Deno.test.beforeAll(async () => {
  const plugins = [
    createProbeEntry({}, { permissions: { data: true } }),
    late,
    {
      use: "./odd",
    },
  ];
  server = await startBulkhead({ config: { plugins }, files: FILES });
  alice = server.as("alice");
});
Deno.test.afterAll(() => server[Symbol.asyncDispose]());

Deno.test("a relative root starts beside the entry file", async () => {
  const { entry } = (await alice.get("/api/plugins")).body.find(({ namespace }) => namespace === "odd");
  assert.equal((await alice.get(entry)).body, FILES["odd/ui/index.mjs"]);
});

Deno.test("the log shows a thrown value that is not an Error", async () => {
  assert.equal((await alice.action("odd", "throw")).status, 502);
  assert.equal((await server.waitForLog(/call failed.*"odd"/)).error, '{ code: "E_ODD" }');
});

Deno.test("a guard that a restarted process lacks fails closed until it is back", async () => {
  await alice.action("late", "arm");
  await server.home.run(["reload"]);
  assert.equal((await alice.tool("guarded")).body.content, "vetoed");
  await alice.action("late", "crash");
  await waitUntil(async () => (await getPluginHealth(server, "late")).needs_reload);
  assert.notEqual((await alice.tool("guarded")).body.content, '"ran"');
  await alice.action("late", "arm");
  assert.equal((await alice.tool("guarded")).body.content, "vetoed");
  assert.equal((await getPluginHealth(server, "late")).needs_reload, false);
});

Deno.test("the reason for a restart is logged however many calls the crash failed", async () => {
  const { body: pid } = await alice.action("probe", "pid");
  const file = `${server.home.path}/plugin-data/probe/gate`;
  const calls = Array.from({ length: 80 }, () => alice.action("probe", "gate", { file }));
  await waitUntil(async () => (await Deno.readTextFile(`${file}.waiting`).catch(() => "")).length === 80);
  Deno.kill(pid, "SIGKILL");
  await server.waitForLog(/plugin is restarting.*"probe"/);
  await Promise.all(calls);
});

Deno.test("two plugins can swap their namespaces in one reload", async () => {
  await using server = await startBulkhead({
    config: { plugins: [createProbeEntry({}), createSecondEntry({ namespace: "other" })] },
  });
  const alice = server.as("alice");
  await server.home.configure({ plugins: [createProbeEntry({ namespace: "other" }), createSecondEntry({})] });
  await server.home.run(["reload"]);
  assert.deepEqual(
    (await alice.get("/api/plugins")).body.map(({ plugin, namespace }) => [plugin, namespace]),
    [["probe", "other"], ["second", "probe"]],
  );
});
