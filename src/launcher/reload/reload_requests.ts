/**
 * How `bulkhead reload` communicates with a server, when neither may use the network. Each server locks a directory named after
 * its pid. The command leaves a request there, sends SIGHUP, and waits for the answer beside it. The server then
 * deletes the request's `.pending` marker, which needs no disk space and so ends the wait even without an answer.
 */
import { join } from "node:path";
import { SYSTEM_CLOCK, waitForDelay } from "../../lib/async/clock.ts";
import { getErrorMessage } from "../../lib/errors.ts";
import { writeFileAtomically } from "../../lib/fs/atomic_write.ts";
import { createPrivateDirectory, listDirectory } from "../../lib/fs/directories.ts";
import {
  isDirectoryLocked,
  lockDirectory,
  removeDirectory,
  removeUnusedDirectories,
} from "../../lib/fs/directory_lock.ts";
import { statPath } from "../../lib/fs/paths.ts";
import type { ReloadReport } from "../../protocol/ipc/control.ts";
import type { HostPaths } from "../config/paths.ts";

export type ReloadResponse = { report: ReloadReport } | { error: string };

const POLL_MS = 20;
const STALE_MS = 60_000;

export function getServersDirectory(hostPaths: HostPaths): string {
  return join(hostPaths.run, "servers");
}

/** Lets `bulkhead reload` find this process until the result is disposed of. Handle SIGHUP first. */
export async function registerServer(hostPaths: HostPaths): Promise<AsyncDisposable> {
  await removeUnusedDirectories(getServersDirectory(hostPaths), STALE_MS, "exclusive");
  const directory = join(getServersDirectory(hostPaths), String(Deno.pid));
  await createPrivateDirectory(directory);
  const lock = lockDirectory(directory, "exclusive");
  return {
    async [Symbol.asyncDispose]() {
      await removeDirectory(directory);
      lock[Symbol.dispose]();
    },
  };
}

/** Reloads, and answers the requests that were made before it began. Each later request sends its own signal. */
export async function answerReloadRequests(
  hostPaths: HostPaths,
  reloadConfig: () => Promise<ReloadResponse>,
): Promise<void> {
  const directory = join(getServersDirectory(hostPaths), String(Deno.pid));
  const requests = listDirectory(directory).filter(({ name }) => name.endsWith(".request")).map(({ name }) =>
    join(directory, name)
  );
  try {
    for (const request of requests) Deno.removeSync(request);
    const answer = JSON.stringify(await reloadConfig());
    for (const request of requests) await writeFileAtomically(`${request}.answer`, answer);
  } finally {
    await Promise.allSettled(requests.map((request) => Deno.remove(`${request}.pending`)));
  }
}

async function requestReload(directory: string, pid: number): Promise<ReloadResponse> {
  const request = join(directory, `${crypto.randomUUID()}.request`);
  const answer = `${request}.answer`;
  const pendingMarker = `${request}.pending`;
  await using cleanup = new AsyncDisposableStack();
  cleanup.defer(async () =>
    void await Promise.allSettled([pendingMarker, answer].map((path) => Deno.remove(path)))
  );
  try {
    for (const path of [pendingMarker, request]) await Deno.writeTextFile(path, "");
  } catch (error) {
    return {
      error: `Cannot write the reload request: ${
        getErrorMessage(error)
      }. Fix that, or send SIGHUP to process ${pid}.`,
    };
  }
  Deno.kill(pid, "SIGHUP");
  while (statPath(pendingMarker) && !statPath(answer) && isDirectoryLocked(directory, "exclusive")) {
    await waitForDelay(SYSTEM_CLOCK, POLL_MS);
  }
  if (statPath(answer)) return JSON.parse(await Deno.readTextFile(answer));
  if (!isDirectoryLocked(directory, "exclusive")) return { error: "The server stopped before it answered." };
  throw new Error(
    `The server (process ${pid}) handled the reload, but could not write its report in ${directory}. ` +
      "Its log has the outcome and the cause. If the disk is full, free some space and reload again.",
  );
}

/** Reloads every server of this home. A pid is signalled only while its process has the directory locked. */
export function reloadServers(hostPaths: HostPaths): Promise<ReloadResponse[]> {
  const servers = listDirectory(getServersDirectory(hostPaths)).map(({ name }) => ({
    pid: Number(name),
    directory: join(getServersDirectory(hostPaths), name),
  }));
  return Promise.all(
    servers.filter(({ directory }) => isDirectoryLocked(directory, "exclusive")).map(({ directory, pid }) =>
      requestReload(directory, pid)
    ),
  );
}
