import process from "node:process";
import { MIB } from "../../lib/units.ts";

/** A sandbox at rest uses at most half of this, which leaves memory for calls and for the gateway. */
const BYTES_PER_PROCESS = 128 * MIB;
const MIN_DEFAULT_PROCESSES = 4;

/** The memory of the machine, or the limit of this process's cgroup if that is lower. */
function getMemoryBytes(): number {
  return Math.min(Deno.systemMemoryInfo().total, process.constrainedMemory() || Infinity);
}

/** The default of `sandbox.max_processes`. */
export function getDefaultMaxProcesses(memoryBytes = getMemoryBytes()): number {
  return Math.max(MIN_DEFAULT_PROCESSES, Math.floor(memoryBytes / BYTES_PER_PROCESS));
}
