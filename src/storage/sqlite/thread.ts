import { setImmediate as nextEventLoopTurn } from "node:timers/promises";
import {
  type Statement,
  StorageCorruptError,
  StorageUnavailableError,
  type WriteResult,
} from "../database.ts";
import type { SerializedError } from "./connection.ts";
import type { JobGroup, JobResult, PackedStatement } from "./worker.ts";

interface Job {
  statements: Statement[];
  resolve(result: WriteResult): void;
  reject(error: Error): void;
}

/** Few reads, because each reply may be large. */
const MAX_GROUP_SIZE = { reads: 16, scans: 1, writes: 512 };

export function deserializeError({ message, isOutage, isCorrupt }: SerializedError): Error {
  if (isCorrupt) return new StorageCorruptError(`SQLite reports corruption: ${message}`);
  return isOutage ? new StorageUnavailableError(`SQLite is unavailable: ${message}`) : new Error(message);
}

/** Copying between threads is most of a small write's cost, so a group carries each SQL text once. */
function packJobs(jobs: Job[]): Pick<JobGroup, "sqlTexts" | "jobs"> {
  const indexes = new Map<string, number>();
  function packStatement({ sql, guard = false, params }: Statement): PackedStatement {
    if (!indexes.has(sql)) indexes.set(sql, indexes.size);
    return [indexes.get(sql)!, guard, ...params];
  }
  return { jobs: jobs.map((job) => job.statements.map(packStatement)), sqlTexts: [...indexes.keys()] };
}

/** A Worker, started on first use. Jobs that arrive while it is busy form its next group. */
export function createThread(path: string, kind: keyof typeof MAX_GROUP_SIZE) {
  const queue: Job[] = [];
  let worker: Worker | undefined;
  let draining: Promise<void> | undefined;
  let isClosed = false;

  function postGroup(group: JobGroup | null): Promise<JobResult[]> {
    return new Promise((resolve) => {
      worker ??= new Worker(new URL("./worker.ts", import.meta.url), {
        type: "module",
        name: `sqlite ${kind}`,
      });
      worker.onmessage = ({ data }) => resolve(JSON.parse(data));
      // JSON is much faster than a structured clone of many small arrays.
      worker.postMessage(JSON.stringify(group));
    });
  }

  async function drainQueue(): Promise<void> {
    await nextEventLoopTurn();
    while (queue.length > 0) {
      const jobs = queue.splice(0, MAX_GROUP_SIZE[kind]);
      const results = await postGroup({ path, writes: kind === "writes", ...packJobs(jobs) });
      results.forEach((result, index) =>
        "ok" in result ? jobs[index]!.resolve(result) : jobs[index]!.reject(deserializeError(result))
      );
    }
    draining = undefined;
  }

  return {
    runJob: (statements: Statement[]) =>
      new Promise<WriteResult>((resolve, reject) => {
        if (isClosed) throw new StorageUnavailableError("The database is closed.");
        queue.push({ statements, resolve, reject });
        draining ??= drainQueue();
      }),
    /** Waits for the queued jobs first. */
    async close() {
      isClosed = true;
      await draining;
      if (worker) await postGroup(null);
      worker?.terminate();
      worker = undefined;
    },
  };
}
