/** The CPU time and the memory of a process together with all its descendants. */
import { readdirSync } from "node:fs";
import { measureMs } from "./measure.ts";

const MS_PER_TICK = 10;
const MEMORY_SAMPLE_INTERVAL_MS = 100;

/** Returns "" if the process has exited. */
function readProcFile(path) {
  try {
    return Deno.readTextFileSync(`/proc/${path}`);
  } catch {
    return "";
  }
}

/** The fields of `stat` after the command's name. The parent is at index 1, and CPU ticks at 11 to 14. */
const readStatFields = (pid) => readProcFile(`${pid}/stat`).split(") ").at(-1).split(" ").map(Number);

function listTreePids(rootPids) {
  const allPids = readdirSync("/proc").map(Number).filter(Boolean);
  const pidsByParent = Map.groupBy(allPids, (pid) => readStatFields(pid)[1]);
  const listSubtree = (pid) => [pid, ...pidsByParent.get(pid)?.flatMap(listSubtree) ?? []];
  return rootPids.flatMap(listSubtree);
}

const sum = (values) => values.reduce((total, value) => total + value, 0);

/** The CPU time of the trees of `pids` so far, including their processes that have exited. */
export const readCpuMs = (pids) =>
  sum(listTreePids(pids).flatMap((pid) => readStatFields(pid).slice(11, 15))) * MS_PER_TICK;

/** Returns the duration of `operation`, and the CPU time that the trees of `pids` used meanwhile. */
export async function measureWithCpu(pids, operation) {
  const startCpuMs = readCpuMs(pids);
  return { ms: await measureMs(operation), cpuMs: readCpuMs(pids) - startCpuMs };
}

/** The proportional set size, in which a shared page counts once, and its part that is backed by no file. */
function readTreeMemory(pid) {
  const rollups = listTreePids([pid]).map((pid) => readProcFile(`${pid}/smaps_rollup`));
  const sumMb = (pattern) => sum(rollups.map((text) => Number(text.match(pattern)?.[1] ?? 0))) / 1024;
  return {
    pssMb: sumMb(/^Pss:\s+(\d+)/m),
    anonymousMb: sumMb(/^Pss_Anon:\s+(\d+)/m),
    processCount: rollups.length,
  };
}

/** Samples the memory of the tree of `pid` during `operation`, and returns the largest sample. */
export async function measurePeakMemory(pid, operation) {
  const samples = [];
  const takeSample = () => samples.push(readTreeMemory(pid));
  const timer = setInterval(takeSample, MEMORY_SAMPLE_INTERVAL_MS);
  await Promise.try(operation).finally(() => clearInterval(timer));
  takeSample();
  return samples.reduce((peak, sample) => sample.pssMb > peak.pssMb ? sample : peak);
}
