/** Watches the memory, descriptors and number of the server's processes. */
import { findGatewayProcess, inspectProcess, listChildProcesses } from "../support/processes.ts";
import { findEgressProcess } from "./process_faults.ts";
import { POOL_SIZE } from "./plugins.ts";
import { RESOURCE_GROWTH } from "./findings.ts";

/** By how much a resource may rise from the middle third of a soak to the last. The first third warms up. */
const ALLOWED = {
  "MB": (before) => 8 + before / 10,
  // The launcher has five for each process of the shared pool.
  "descriptors": () => 8 + 5 * (POOL_SIZE - 1),
  // The shared pool may be at any size.
  "processes": () => POOL_SIZE - 1,
};

/** Garbage and in-flight requests cause transient peaks. Only a leak raises the lower quartile. */
const getLowerQuartile = (values) => values.toSorted((a, b) => a - b)[values.length >> 2];

const createSeries = (name, getPid) => [
  { name, unit: "MB", read: () => inspectProcess(getPid()).privateMb },
  { name, unit: "descriptors", read: () => [...Deno.readDirSync(`/proc/${getPid()}/fd`)].length },
];

/**
 * `sandboxPids` maps plugin names to sandboxes that live as long as the server. The other sandboxes are replaced
 * every few seconds, so a leak of those shows in the process count.
 */
export function createGrowthMonitor(server, sandboxPids) {
  const pids = { launcher: server.pid, gateway: findGatewayProcess(server).pid, ...sandboxPids };
  const series = [
    ...Object.entries(pids).flatMap(([name, pid]) => createSeries(name, () => pid)),
    ...createSeries("egress", () => findEgressProcess(server)?.pid),
    { name: "server", unit: "processes", read: () => 1 + listChildProcesses(server.pid).length },
  ].map((each) => ({ ...each, values: [] }));

  return {
    sample: () => series.forEach(({ read, values }) => values.push(read())),
    /** Returns a line for each resource. */
    checkGrowth: (findings) =>
      series.map(({ name, unit, values }) => {
        const third = Math.floor(values.length / 3);
        const levels = [0, 1, 2].map((at) => getLowerQuartile(values.slice(at * third, (at + 1) * third)));
        const line = `${name}, ${unit}: ${levels.map(Math.round).join(" → ")}`;
        if (levels[2] - levels[1] > ALLOWED[unit](levels[1])) findings.add(RESOURCE_GROWTH, line);
        return line;
      }),
  };
}
