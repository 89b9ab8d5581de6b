import type { HostPaths } from "../config/paths.ts";
import { type Command, killProcess, spawnDeno } from "./spawn.ts";

const TERMINATION_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/**
 * Runs a child that inherits the launcher's output, and resolves to its exit code. `input` may contain secrets, so it
 * is sent as JSON on standard input.
 */
export async function runTask(hostPaths: HostPaths, command: Command, input: unknown): Promise<number> {
  const child = spawnDeno(hostPaths, command, { stdin: "piped" });
  // If the launcher exited first, the child would continue work that the operator has cancelled.
  const terminateChild = () => killProcess(child, "SIGTERM");
  for (const signal of TERMINATION_SIGNALS) Deno.addSignalListener(signal, terminateChild);
  // A child that exits without reading its input has printed the error.
  await new Blob([JSON.stringify(input)]).stream().pipeTo(child.stdin).catch(() => {});
  const { code } = await child.status;
  for (const signal of TERMINATION_SIGNALS) Deno.removeSignalListener(signal, terminateChild);
  return code;
}
