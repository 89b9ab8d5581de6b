/** What the product's processes are doing, from Linux's /proc. */
import { existsSync } from "node:fs";
import { shouldSkipSuite, sleep, waitUntil } from "./server.ts";

export const SKIP_WITHOUT_PROCFS = shouldSkipSuite("Linux's /proc", existsSync("/proc/self/stat"));

/** Returns `undefined` if process `pid` has exited. */
export function inspectProcess(pid) {
  try {
    const fields = Deno.readTextFileSync(`/proc/${pid}/stat`).split(") ").at(-1).split(" ");
    if (fields[0] === "Z") return undefined;
    const args = Deno.readTextFileSync(`/proc/${pid}/cmdline`).split("\0").slice(0, -1);
    const status = Deno.readTextFileSync(`/proc/${pid}/status`);
    const readKib = (name) => Number(status.match(new RegExp(`${name}:\\s+(\\d+)`))?.[1]);
    const ticks = Number(fields[11]) + Number(fields[12]);
    return {
      pid,
      parent: Number(fields[1]),
      ticks,
      args,
      privateMb: readKib("RssAnon") / 1024,
      peakMb: readKib("VmHWM") / 1024,
    };
  } catch {
    return undefined;
  }
}

export function listChildProcesses(pid) {
  return [...Deno.readDirSync("/proc")].filter(({ name }) => /^\d+$/.test(name))
    .map(({ name }) => inspectProcess(Number(name))).filter((process) => process?.parent === pid);
}

export const findGatewayProcess = (server) =>
  listChildProcesses(server.pid).find(({ args }) => args.at(-1)?.endsWith("gateway/main.ts"));
export const listSandboxProcesses = (server) =>
  listChildProcesses(server.pid).filter(({ args }) => args.some((arg) => arg.endsWith("watchdog.js")));

/** Waits until the server and its children together use under a tenth of a core. */
export function waitUntilIdle(server) {
  const sumTicks = () =>
    [inspectProcess(server.pid), ...listChildProcesses(server.pid)].reduce(
      (sum, process) => sum + process.ticks,
      0,
    );
  return waitUntil(async () => {
    const before = sumTicks();
    await sleep(300);
    return Math.abs(sumTicks() - before) < 3;
  }, "the processes to be idle");
}
