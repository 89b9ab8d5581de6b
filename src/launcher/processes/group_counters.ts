/** Measures whole process groups through /proc. */
import { tryRead } from "../../lib/fs/paths.ts";
import {
  type CounterSource,
  MS_PER_TICK,
  parseProcFiles,
  parseStatFields,
  PROC_SOURCE,
  type ProcessCounters,
} from "./process_counters.ts";
import { MAX_SERVER_PROCESSES } from "../../protocol/mcp_server.ts";

/** Indexes in the result of `parseStatFields`. */
const [GROUP_ID, CHILDREN_USER_TICKS, CHILDREN_SYSTEM_TICKS] = [2, 13, 14];

const readProcFile = (path: string) => tryRead(Deno.readTextFileSync, `/proc/${path}`);

function listNumberedEntries(directory: string): number[] {
  const entries = tryRead((path) => [...Deno.readDirSync(path)], directory) ?? [];
  return entries.map(({ name }) => Number(name)).filter(Number.isInteger);
}

/** The directories of every thread of `pids`. A `command` server's threads need not share their file descriptors. */
export function listThreadDirectories(pids: number[]): string[] {
  return pids.flatMap((pid) =>
    listNumberedEntries(`/proc/${pid}/task`).map((id) => `/proc/${pid}/task/${id}`)
  );
}

/** Includes the CPU time of the children that `pid` has waited for. */
function readMemberCounters(pid: number): ProcessCounters | undefined {
  const stat = readProcFile(`${pid}/stat`);
  if (!stat) return undefined;
  const parseStatus = (path: string) => parseProcFiles(stat, readProcFile(path) ?? "");
  // Once the main thread has exited, only the other threads report the process's memory.
  const counters = parseStatus(`${pid}/status`) ??
    listNumberedEntries(`/proc/${pid}/task`).values()
      .map((threadId) => parseStatus(`${pid}/task/${threadId}/status`)).find(Boolean);
  const fields = parseStatFields(stat);
  const childTicks = Number(fields[CHILDREN_USER_TICKS]) + Number(fields[CHILDREN_SYSTEM_TICKS]);
  return counters && { ...counters, cpuMs: counters.cpuMs + childTicks * MS_PER_TICK };
}

function sumGroupCounters(members: number[]): ProcessCounters {
  const total = { memoryBytes: 0, cpuMs: 0, memberPids: members };
  for (const pid of members.slice(0, MAX_SERVER_PROCESSES)) {
    const { memoryBytes = 0, cpuMs = 0 } = readMemberCounters(pid) ?? {};
    total.memoryBytes += memoryBytes;
    total.cpuMs += cpuMs;
  }
  return total;
}

/** A source whose pids are those of group leaders. A process cannot enter or leave such a group, so its group is cached. */
export function createGroupCounterSource(): CounterSource {
  let groupIds = new Map<number, number>();
  const readGroupId = (pid: number) => Number(parseStatFields(readProcFile(`${pid}/stat`) ?? "")[GROUP_ID]);
  return {
    minIntervalMs: PROC_SOURCE.minIntervalMs,
    // deno-lint-ignore require-await
    async readCounters(leaders) {
      const pids = listNumberedEntries("/proc");
      if (pids.length === 0) throw new Error("/proc cannot be listed");
      // A leader may have been seen before it had its own group.
      for (const leader of leaders) groupIds.set(leader, leader);
      groupIds = new Map(pids.map((pid) => [pid, groupIds.get(pid) || readGroupId(pid)]));
      const groups = Map.groupBy(pids, (pid) => groupIds.get(pid));
      return new Map(leaders.map((leader) => [leader, sumGroupCounters(groups.get(leader) ?? [])]));
    },
  };
}
