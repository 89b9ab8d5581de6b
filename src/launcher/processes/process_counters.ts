/** Reads the memory and CPU time of other processes from the operating system. */
import { statPath } from "../../lib/fs/paths.ts";
import { KIB } from "../../lib/units.ts";

export interface ProcessCounters {
  /** Resident. */
  memoryBytes: number;
  /** User and system time of all threads, since the process started. */
  cpuMs: number;
  /** Set if these are the sums over a process group. */
  memberPids?: number[];
}

export interface CounterSource {
  /** Omits a process that has exited. */
  readCounters(pids: number[]): Promise<Map<number, ProcessCounters>>;
  /** The shortest interval at which polling has an acceptable cost. */
  minIntervalMs: number;
}

/** Linux reports CPU time in units of `USER_HZ`, which is 100 on x64 and arm64. */
export const MS_PER_TICK = 10;

/** The fields of /proc/PID/stat after the name, which the process chooses and which may contain parentheses. */
export function parseStatFields(stat: string): string[] {
  return stat.slice(stat.lastIndexOf(")") + 2).split(" ");
}

/** Parses /proc/PID/stat and /proc/PID/status. Returns `undefined` for a zombie, which has no memory. */
export function parseProcFiles(stat: string, status: string): ProcessCounters | undefined {
  const fields = parseStatFields(stat);
  const residentKib = /^VmRSS:\s+(\d+) kB$/m.exec(status)?.[1];
  if (residentKib === undefined) return undefined;
  const [userTicks, systemTicks] = [Number(fields[11]), Number(fields[12])];
  return { memoryBytes: Number(residentKib) * KIB, cpuMs: (userTicks + systemTicks) * MS_PER_TICK };
}

function readProcFiles(pid: number): ProcessCounters | undefined {
  try {
    const readFile = (name: string) => Deno.readTextFileSync(`/proc/${pid}/${name}`);
    return parseProcFiles(readFile("stat"), readFile("status"));
  } catch (error) {
    if (error instanceof Deno.errors.NotFound || (error as { code?: string }).code === "ESRCH") {
      return undefined;
    }
    throw error;
  }
}

export const PROC_SOURCE: CounterSource = {
  minIntervalMs: 25,
  // deno-lint-ignore require-await
  async readCounters(pids) {
    const counters = new Map<number, ProcessCounters>();
    for (const pid of pids) {
      const result = readProcFiles(pid);
      if (result) counters.set(pid, result);
    }
    return counters;
  },
};

/** Parses `[[DAYS-]HOURS:]MINUTES:SECONDS[.FRACTION]` to milliseconds. */
export function parseCpuTime(text: string): number {
  const [seconds = 0, minutes = 0, hours = 0, days = 0] = text.split(/[-:]/).map(Number).reverse();
  return Math.round((((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 1000);
}

/** For systems without /proc, such as macOS. */
const PS_SOURCE: CounterSource = {
  minIntervalMs: 250,
  async readCounters(pids) {
    const args = ["-o", "pid=", "-o", "rss=", "-o", "time=", "-p", pids.join(",")];
    const { stdout } = await new Deno.Command("/bin/ps", { args, clearEnv: true }).output();
    const rows = new TextDecoder().decode(stdout).matchAll(/^\s*(\d+)\s+(\d+)\s+(\S+)\s*$/gm);
    return new Map(rows.map(([, pid, residentKib, time]) => [
      Number(pid),
      { memoryBytes: Number(residentKib) * KIB, cpuMs: parseCpuTime(time!) },
    ]));
  },
};

export function selectCounterSource(): CounterSource {
  return statPath("/proc/self/stat") ? PROC_SOURCE : PS_SOURCE;
}
