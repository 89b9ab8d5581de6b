/** Cold starts, growth, scale to zero and `sandbox.max_processes`. */
import assert from "node:assert/strict";
import { mapConcurrently } from "../../src/lib/async/map_concurrently.ts";
import { getPluginHealth } from "../support/faults.ts";
import { inspectProcess, listChildProcesses, listSandboxProcesses } from "../support/processes.ts";
import { getFixturePath, sleep, waitUntil } from "../support/server.ts";
import { benchAgainstBaseline } from "./calls.ts";
import { createNumberedNames, startDeployment } from "./deployment.ts";
import { measureBareDeno } from "./footprint.ts";
import { computeRatios, measureMs, measureRounds, printReport, runWrk } from "./measure.ts";

const SOURCE = await Deno.readTextFile(getFixturePath("pools/mod.ts"));
const IDLE_LIMITS = { idle_timeout_seconds: 1 };
const MAX_PROCESSES = 20;

/** Serves one copy of the fixture for each key of `entries`, and nothing else. */
async function startPlugins(cleanup, entries, { users = ["alice", "bob"], config = {} } = {}) {
  const names = Object.keys(entries);
  return await startDeployment(cleanup, "SQLite", {
    users: ["admin", ...users],
    files: Object.fromEntries(names.map((name) => [`${name}/mod.ts`, SOURCE])),
    basePlugins: [],
    config: {
      ...config,
      plugins: names.map((name) => ({ use: `./${name}`, config: { namespace: name }, ...entries[name] })),
    },
  });
}

async function callAction(server, user, namespace, name, payload = {}) {
  assert.equal((await server.as(user).action(namespace, name, payload)).status, 200);
}

async function benchColdStarts(cleanup) {
  const server = await startPlugins(cleanup, { pool: { limits: IDLE_LIMITS } });
  const waitForIdle = () => waitUntil(() => listSandboxProcesses(server).length === 0);
  const measureCall = () => measureMs(() => callAction(server, "bob", "pool", "pid"));
  const times = await measureRounds({
    "deno eval": measureBareDeno,
    "idle plugin": () => waitForIdle().then(measureCall),
    async "behind a computation"() {
      const computing = callAction(server, "alice", "pool", "compute", { ms: 1500 });
      await sleep(200);
      return (await Promise.all([measureCall(), computing]))[0];
    },
  });
  printReport(
    "A call that starts a process",
    "ms",
    times,
    ["idle plugin / deno eval", computeRatios(times["idle plugin"], times["deno eval"]), "≤", 6],
    [
      "behind a computation / idle plugin",
      computeRatios(times["behind a computation"], times["idle plugin"]),
      "≤",
      2,
    ],
  );
}

async function benchThroughput(cleanup) {
  const server = await startPlugins(cleanup, { pool: {}, single: { limits: { processes: 1 } } });
  const headers = { authorization: `Bearer ${server.as("alice").token}` };
  // The small action is first, while the pool has had no reason to grow.
  for (
    const [title, action, body, target] of [
      ["A small action", "pid", "{}", 0.95],
      ["A CPU-bound action", "hash", '{"iterations":3000000}', 1.7],
    ]
  ) {
    const createLoad = (namespace) => async () => {
      const rate = await runWrk({
        url: `${server.url}/api/plugins/${namespace}/actions/${action}`,
        headers,
        body,
      });
      // The requests that wrk abandons must not compete with the next sample.
      await callAction(server, "alice", namespace, "pid");
      return rate;
    };
    const rates = await measureRounds({ pool: createLoad("pool"), "one process": createLoad("single") });
    printReport(title, "calls/s", rates, [
      "pool / one process",
      computeRatios(rates.pool, rates["one process"]),
      "≥",
      target,
    ]);
  }
}

async function benchIdlePlugins(cleanup) {
  // A shared object would be written as more YAML aliases than the config allows.
  const entries = Object.fromEntries(
    createNumberedNames("plugin", 200).map((name) => [name, { limits: { ...IDLE_LIMITS } }]),
  );
  const startedAt = performance.now();
  const server = await startPlugins(cleanup, entries);
  const startSeconds = (performance.now() - startedAt) / 1000;
  assert.equal((await server.as("alice").get("/api/plugins")).body.length, 200);
  await sleep(4000);
  const processes = [inspectProcess(server.pid), ...listChildProcesses(server.pid)];
  printReport(
    "200 idle plugins",
    "s to start",
    { "first start": [startSeconds] },
    ["sandbox processes", [listSandboxProcesses(server).length], "≤", 0],
    ["MB of private memory in all", [processes.reduce((sum, { privateMb }) => sum + privateMb, 0)], "≤", 300],
  );
}

async function benchPerUser(cleanup) {
  const users = createNumberedNames("user", 200);
  const config = { sandbox: { max_processes: MAX_PROCESSES } };
  const server = await startPlugins(cleanup, { pool: { isolation: "per_user" } }, { users, config });
  const latencies = [];
  let maxProcessCount = 0;
  const sampler = setInterval(
    () => maxProcessCount = Math.max(maxProcessCount, listSandboxProcesses(server).length),
    500,
  );
  cleanup.defer(() => clearInterval(sampler));
  const statuses = await Array.fromAsync(mapConcurrently(users, 2 * MAX_PROCESSES, async (user) => {
    const startedAt = performance.now();
    const { status } = await server.as(user).action("pool", "pid");
    latencies.push(performance.now() - startedAt);
    return status;
  }));
  assert.equal((await getPluginHealth(server, "pool")).restarts, 0);
  printReport(
    `200 users of a per_user plugin, ${2 * MAX_PROCESSES} at a time`,
    "ms",
    { latency: latencies },
    ["failed calls", [statuses.filter((status) => status !== 200).length], "≤", 0],
    ["most processes in a sample", [maxProcessCount], "≤", MAX_PROCESSES],
  );
}

export async function benchPools() {
  const benchmarks = [benchColdStarts, benchThroughput, benchIdlePlugins, benchPerUser];
  for (
    const runBenchmark of Deno.env.has("BENCH_BASELINE") ? [...benchmarks, benchAgainstBaseline] : benchmarks
  ) {
    await using cleanup = new AsyncDisposableStack();
    await runBenchmark(cleanup);
  }
}
