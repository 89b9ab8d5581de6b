import assert from "node:assert/strict";
import { createFaultsEntry, getPluginHealth } from "../support/faults.ts";
import { getFixturePath, startBulkhead, waitUntil } from "../support/server.ts";

const METRICS_TOKEN = "metrics-token";
/** A second copy of the fixture, whose process stops as soon as it is idle. */
const IDLE_ENTRY = createFaultsEntry({ idle_timeout_seconds: 0.1, storage_mb: 1 }, {
  name: "idle",
  use: `${getFixturePath("faults")}:twin`,
  config: { namespace: "idle" },
  required: true,
  permissions: { data: true },
});
const readMetrics = async (server) =>
  (await server.as("admin").get("/metrics", { authorization: `Bearer ${METRICS_TOKEN}` })).body;

let server;
Deno.test.beforeAll(async () => {
  const plugins = [createFaultsEntry({ background_cpu_percent: 5, memory_mb: 160 }), IDLE_ENTRY];
  server = await startBulkhead({ config: { server: { metrics_token: METRICS_TOKEN }, plugins } });
});
Deno.test.afterAll(() => server[Symbol.asyncDispose]());

/** Runs a fault, and returns the plugin's listing once its process has been replaced. */
async function runUntilReplaced(action) {
  const { restarts } = await getPluginHealth(server, "faults");
  await server.as("alice").action("faults", action);
  return await waitUntil(async () => {
    const health = await getPluginHealth(server, "faults");
    return health.restarts > restarts && health.state === "running" && health;
  });
}

for (
  const [fault, action, kind] of [
    ["a busy interval", "busy_interval", "background_cpu"],
    ["a full heap", "fill_heap", "memory"],
    ["allocation outside any call", "background_memory", "memory"],
    ["an uncaught exception", "uncaught", "crashed"],
  ]
) {
  Deno.test(`${fault} is reported as "${kind}" in the listing, the log and the metrics`, async () => {
    assert.equal((await runUntilReplaced(action)).last_exit_kind, kind);
    await waitUntil(() =>
      server.readLogs().findLast(({ message }) => message === "plugin is restarting")?.kind === kind
    );
    assert.match(
      await readMetrics(server),
      new RegExp(`^bulkhead_plugin_process_failures_total{plugin="faults",kind="${kind}"} [1-9]`, "m"),
    );
  });
}

Deno.test("a required idle plugin that fails to start is not ready, and recovers without another call", async () => {
  const alice = server.as("alice");
  await waitUntil(async () => (await getPluginHealth(server, "idle")).processes.length === 0);
  await server.home.write("plugin-data/idle/large", new Uint8Array(2 << 20));
  assert.equal((await alice.action("idle", "pid")).status, 502);
  assert.equal((await alice.get("/readyz")).status, 503);
  await Deno.remove(`${server.home.path}/plugin-data/idle/large`);
  await waitUntil(async () => (await alice.get("/readyz")).status === 200);
});

Deno.test("an idle plugin has no process, and counts as healthy", async () => {
  const health = await waitUntil(async () => {
    const health = await getPluginHealth(server, "idle");
    return health.processes.length === 0 && health;
  });
  assert.deepEqual([health.state, health.memory_bytes], ["idle", null]);
  assert.equal((await server.as("alice").get("/readyz")).status, 200);
  const metrics = await readMetrics(server);
  assert.match(metrics, /^bulkhead_plugin_up{plugin="idle"} 1$/m);
  assert.match(metrics, /^bulkhead_plugin_processes{plugin="idle"} 0$/m);
});
