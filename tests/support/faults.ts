import assert from "node:assert/strict";
import { inspectProcess, listSandboxProcesses, waitUntilIdle } from "./processes.ts";
import { getFixturePath, startBulkhead, waitUntil } from "./server.ts";

export const createFaultsEntry = (limits = {}, more = {}) => ({
  name: "faults",
  use: getFixturePath("faults"),
  limits,
  ...more,
});
export const createProbeEntry = (config = {}, more = {}) => ({
  name: "probe",
  use: getFixturePath("core/probe.ts"),
  config: { enabled: true, ...config },
  ...more,
});

/** A misbehaving plugin, and a healthy one beside it. */
export const startWithFaultyPlugin = (limits) =>
  startBulkhead({ config: { plugins: [createFaultsEntry(limits), createProbeEntry()] } });

export async function getPluginHealth(server, name) {
  return (await server.as("admin").get("/api/extensions")).body.find((plugin) => plugin.name === name);
}

/** Runs a fault that must cost the plugin its process, and checks that it costs nothing else. */
export async function assertContained(server, action, payload, status, reason) {
  const alice = server.as("alice");
  const getPids =
    async () => [(await alice.action("faults", "pid")).body, (await alice.action("probe", "pid")).body];
  const [initialPid, probePid] = await getPids();
  // A fault that needs to be its process's first call gets a new process.
  const faultyPid = payload.first ? await replaceProcess(server, initialPid) : initialPid;

  const { restarts } = await getPluginHealth(server, "faults");
  const reply = alice.action("faults", action, payload);
  await waitUntil(async () => {
    assert.equal((await alice.action("probe", "pid")).body, probePid);
    return !inspectProcess(faultyPid) && (await getPluginHealth(server, "faults")).restarts > restarts;
  }, "the faulty process to end");
  assert.equal((await reply).status, status);

  const [replacement, laterProbePid] = await getPids();
  assert.equal(typeof replacement, "number");
  assert.equal(laterProbePid, probePid);
  assert.match((await getPluginHealth(server, "faults")).last_exit, reason);
  await waitUntilIdle(server);
  assert.deepEqual(
    listSandboxProcesses(server).map(({ pid }) => pid).sort(),
    [replacement, probePid].sort(),
  );
}

async function replaceProcess(server, pid) {
  const others = listSandboxProcesses(server).map((each) => each.pid);
  Deno.kill(pid, "SIGKILL");
  return await waitUntil(() => listSandboxProcesses(server).find((each) => !others.includes(each.pid))?.pid);
}
