/** Writes to a distant PostgreSQL, and one user's searches beside another's requests. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { createHome, ROOT } from "../support/server.ts";
import { startBenchServer } from "./bulkhead.ts";
import { addRecords, addThreads } from "./data.ts";
import { AGENT, DATABASES, startCluster, startDeployment } from "./deployment.ts";
import { computeRatios, measureMedianMs, measureRounds, printReport, runWrk, SECONDS } from "./measure.ts";

const WRITER_COUNT = 64;
const VALUE = JSON.stringify({ text: "x".repeat(200) });

/** Returns the URL of `cluster` behind `delayMs` in each direction. */
async function startDelayProxy(cleanup, cluster, delayMs) {
  const args = ["run", "--allow-net", join(import.meta.dirname, "delay_proxy.ts"), cluster.port, delayMs];
  const child = new Deno.Command(Deno.execPath(), { args: args.map(String), stdin: "piped", stdout: "piped" })
    .spawn();
  cleanup.defer(() => child.stdin.close());
  const { value } = await child.stdout.pipeThrough(new TextDecoderStream()).getReader().read();
  return cluster.url.replace(`:${cluster.port}/`, `:${parseInt(value)}/`);
}

/** The run is a transaction count, because a duration would include the time that the clients take to connect. */
async function runPgbench(url, script) {
  const args = ["-n", "-M", "prepared", `-c${WRITER_COUNT}`, `-t${100 * SECONDS}`, "-f", script, url];
  const { stdout, stderr } = await new Deno.Command("pgbench", { args }).output();
  const [, rate] = new TextDecoder().decode(stdout).match(/^tps = (\S+)/m) ??
    assert.fail(new TextDecoder().decode(stderr));
  return Number(rate);
}

async function benchDistantWrites(cleanup, delayMs) {
  const cluster = await startCluster(cleanup);
  const url = await startDelayProxy(cleanup, cluster, delayMs);
  const config = { storage: { url }, plugins: [{ use: join(ROOT, "tests/bench/plugin") }] };
  const homes = await Promise.all([0, 1].map(async () => cleanup.use(await createHome({ config }))));
  const loads = await Array.fromAsync(homes, async (home, index) => {
    const headers = { authorization: `Bearer ${await home.addUser(`user${index}`)}` };
    const server = cleanup.use(await startBenchServer(home));
    const target = `${server.url}/api/plugins/bench/actions/set`;
    return () => runWrk({ url: target, headers, body: VALUE, connections: WRITER_COUNT });
  });
  const table = "CREATE TABLE kv (key INTEGER PRIMARY KEY, value TEXT)";
  assert((await new Deno.Command("psql", { args: [cluster.url, "-c", table] }).output()).success);
  const upsert = `INSERT INTO kv VALUES (:key, '${
    "x".repeat(200)
  }') ON CONFLICT (key) DO UPDATE SET value = excluded.value;`;
  await homes[0].write("upsert.sql", `\\set key random(1, 10000)\n${upsert}\n`);
  const rates = await measureRounds({
    pgbench: () => runPgbench(url, join(homes[0].path, "upsert.sql")),
    "one replica": loads[0],
    "two replicas": async () => (await Promise.all(loads.map((load) => load()))).reduce((a, b) => a + b),
  });
  printReport(
    `Durable store.set, ${WRITER_COUNT} writers a replica, ${delayMs} ms of delay each way`,
    "writes/s",
    rates,
    ["one replica / pgbench", computeRatios(rates["one replica"], rates.pgbench), "≥", 0.5],
    ["two replicas / one", computeRatios(rates["two replicas"], rates["one replica"]), "≥", 1.6],
  );
}

async function benchSearchInterference(cleanup, database) {
  const deployment = await startDeployment(cleanup, database, {
    users: ["alice", "bob"],
    basePlugins: [AGENT],
  });
  await addRecords(deployment, "alice", 100_000);
  await addThreads(deployment, "bob", 50);
  const searchRecords = async () =>
    assert.equal((await deployment.as("alice").action("agent", "list", { search: "absent" })).status, 200);
  const measureList = () =>
    measureMedianMs(async () => assert.equal((await deployment.as("bob").get("/api/threads")).status, 200));
  const times = await measureRounds({
    alone: measureList,
    async "during four searches"() {
      const searches = Array.from({ length: 4 }, searchRecords);
      return (await Promise.all([measureList(), ...searches]))[0];
    },
    "one search": () => measureMedianMs(searchRecords),
  });
  printReport(`A thread list, and searches of 100,000 records, on ${database}`, "ms", times, [
    "during / alone",
    computeRatios(times["during four searches"], times.alone),
    "≤",
    3,
  ]);
}

export async function benchWrites() {
  for (const delayMs of [2, 10]) {
    await using cleanup = new AsyncDisposableStack();
    await benchDistantWrites(cleanup, delayMs);
  }
}

export async function benchInterference() {
  for (const database of DATABASES) {
    await using cleanup = new AsyncDisposableStack();
    await benchSearchInterference(cleanup, database);
  }
}
