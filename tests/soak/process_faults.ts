/** Signals the processes of the soak's server, and no others. */
import { findGatewayProcess, inspectProcess, listChildProcesses } from "../support/processes.ts";
import { waitUntil } from "../support/server.ts";
import { SURVIVING_PROCESS } from "./findings.ts";

const EXIT_TIMEOUT_MS = 20_000;

const listDescendants = (pid) =>
  listChildProcesses(pid).flatMap((child) => [child, ...listDescendants(child.pid)]);

export const findEgressProcess = (server) =>
  listChildProcesses(server.pid).find(({ args }) => args.some((arg) => arg.endsWith("egress/main.ts")));

/** `pid` comes from a sandbox's reply, so it gets `signal` only if it is a running descendant of the launcher. */
export function signalChildProcess(server, pid, signal) {
  let ancestor = inspectProcess(pid);
  while (ancestor && ancestor.parent !== server.pid) ancestor = inspectProcess(ancestor.parent);
  if (ancestor) Deno.kill(pid, signal);
}

/** Kills the `gateway` or the `launcher`, and checks that every other process of `server` exits too. */
export async function killServer(server, role, findings) {
  const processes = [inspectProcess(server.pid), ...listDescendants(server.pid)];
  Deno.kill(role === "gateway" ? findGatewayProcess(server).pid : server.pid, "SIGKILL");
  const listSurvivors = () => processes.map(({ pid }) => inspectProcess(pid)).filter(Boolean);
  await waitUntil(() => listSurvivors().length === 0, "the processes to exit", EXIT_TIMEOUT_MS).catch(() => {
    for (const { pid, args } of listSurvivors()) {
      findings.add(SURVIVING_PROCESS, `After a kill of the ${role}: ${pid} ${args.at(-1)}`);
    }
  });
}
