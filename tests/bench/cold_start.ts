/** The first and the second request of each kind after a restart. */
import assert from "node:assert/strict";
import { startModel } from "../support/model.ts";
import { assertToolSucceeds, connectMcp, REVISIONS } from "../support/tools.ts";
import { completeRun } from "./agent.ts";
import { buildHomeOptions, startBenchServer } from "./bulkhead.ts";
import { DATABASES, startDeployment } from "./deployment.ts";
import { measureMs, printGrowthTable, ROUNDS } from "./measure.ts";
import { measureWithCpu, readCpuMs } from "./process_tree.ts";

const REQUESTS = {
  action: async (user) => assert.equal((await user.action("bench", "echo")).status, 200),
  "store write": async (user) => assert.equal((await user.action("bench", "set")).status, 200),
  "tool call": (user) => assertToolSucceeds(user, "echo", { text: "Hi" }),
  "thread list": async (user) => assert.equal((await user.get("/api/threads")).status, 200),
  async workspace(user) {
    const page = await user.get("/");
    assert.equal((await user.get(page.body.match(/\/static\/\w+\/main\.js/)[0])).status, 200);
  },
  async "MCP connection and call"(user, server) {
    await using mcp = await connectMcp(server, user, REVISIONS.at(-1));
    assert(!(await mcp.callTool({ name: "echo", arguments: { text: "Hi" } })).isError);
  },
  answer: (user) => completeRun(user, "Hi"),
};

async function measureColdStarts(database, model, pluginCount) {
  await using cleanup = new AsyncDisposableStack();
  const { config, files } = buildHomeOptions(pluginCount);
  const { home, stop, pids: [_launcherPid, ...databasePids], ...firstServer } = await startDeployment(
    cleanup,
    database,
    { config: { ...config, model: model.config }, files, basePlugins: [] },
  );
  // This fills the caches on disk, and compiles the clients of this process.
  for (const sendRequest of Object.values(REQUESTS)) await sendRequest(firstServer.as("alice"), firstServer);
  await stop();
  const samples = {};
  const addSample = (name, sample) => (samples[name] ??= []).push(sample);
  for (let round = 0; round < ROUNDS; round++) {
    await using started = new AsyncDisposableStack();
    let server;
    const ms = await measureMs(async () => server = started.use(await startBenchServer(home)));
    addSample("start", { ms, cpuMs: readCpuMs([server.pid]) });
    for (const [name, sendRequest] of Object.entries(REQUESTS)) {
      for (const ordinal of ["first", "second"]) {
        const sample = await measureWithCpu(
          [server.pid, ...databasePids],
          () => sendRequest(server.as("alice"), server),
        );
        addSample(`${name}, ${ordinal}`, sample);
      }
    }
  }
  return samples;
}

export async function benchColdStart(cleanup) {
  const model = cleanup.use(startModel());
  model.otherwise = "Done";
  for (const database of DATABASES) {
    printGrowthTable(`Requests after a restart on ${database}`, {
      "2 plugins": await measureColdStarts(database, model, 2),
      "20 plugins": await measureColdStarts(database, model, 20),
    });
  }
}
