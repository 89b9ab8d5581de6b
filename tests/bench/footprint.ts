/** Start-up time, and what idle plugins cost. */
import {
  findGatewayProcess,
  inspectProcess,
  listChildProcesses,
  listSandboxProcesses,
} from "../support/processes.ts";
import { createHome, sleep } from "../support/server.ts";
import { computeRatios, measureMs, measureRounds, printReport } from "./measure.ts";
import { createBenchHome, startBenchServer } from "./bulkhead.ts";

export const measureBareDeno = () =>
  measureMs(() => new Deno.Command(Deno.execPath(), { args: ["eval", "0"], cwd: "/" }).output());

export async function benchStartup(cleanup) {
  const createStartupTimer = (home) => async () => {
    await using started = new AsyncDisposableStack();
    return await measureMs(async () => started.use(await startBenchServer(home)));
  };
  const times = await measureRounds({
    "deno eval": measureBareDeno,
    "notes and bookmarks": createStartupTimer(cleanup.use(await createHome())),
    "10 plugins": createStartupTimer(await createBenchHome(cleanup, 10)),
    "50 plugins": createStartupTimer(await createBenchHome(cleanup, 50)),
  }, 7);
  printReport(
    "Start to healthy",
    "ms",
    times,
    ["2 plugins / deno eval", computeRatios(times["notes and bookmarks"], times["deno eval"]), "≤", 15],
    ["50 plugins / 10 plugins", computeRatios(times["50 plugins"], times["10 plugins"]), "≤", 5],
  );
}

export async function benchIdle(cleanup) {
  const home = await createBenchHome(cleanup, 20);
  // A first start also compiles each plugin.
  await (await startBenchServer(home))[Symbol.asyncDispose]();
  const server = cleanup.use(await startBenchServer(home));
  const sumTicks = () =>
    [inspectProcess(server.pid), ...listChildProcesses(server.pid)].reduce(
      (sum, each) => sum + each.ticks,
      0,
    );
  // V8 compacts each heap a few times in its first minute.
  await sleep(60_000);
  const before = sumTicks();
  await sleep(30_000);
  // A tick is a hundredth of a second.
  const percent = (sumTicks() - before) / 30;
  printReport(
    "Idle, with 20 plugins",
    "MB of private memory",
    { launcher: [inspectProcess(server.pid).privateMb], gateway: [findGatewayProcess(server).privateMb] },
    ["each plugin", listSandboxProcesses(server).map(({ privateMb }) => privateMb), "≤", 25],
    ["% of a core, all processes", [percent], "≤", 2],
  );
}
