import type { HostPaths } from "../config/paths.ts";
import type { Environment } from "../policy/host_environment.ts";

/** Deno's arguments and environment. */
export interface Command {
  /** Another program, which runs Deno in turn. `args` are then its own. */
  program?: string;
  args: string[];
  env: Environment;
}

/** Runs Deno with no inherited variables, and outside the user's working directory, which may have Deno config files. */
export function spawnDeno(
  { deno, root }: HostPaths,
  { program = deno, args, env }: Command,
  options: Deno.CommandOptions = {},
): Deno.ChildProcess {
  return new Deno.Command(program, {
    args,
    cwd: root,
    clearEnv: true,
    ...options,
    env: { ...options.env, ...env },
  }).spawn();
}

/** SIGKILL by default, because a sandbox can handle or ignore any other signal. */
export function killProcess(child: Deno.ChildProcess, signal: Deno.Signal = "SIGKILL"): void {
  try {
    child.kill(signal);
  } catch {
    // The process has already exited.
  }
}
