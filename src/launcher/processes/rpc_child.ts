import { connectRpc } from "../../protocol/ipc/rpc.ts";
import { createStreamTransport } from "../../protocol/ipc/transport.ts";
import type { HostPaths } from "../config/paths.ts";
import { type Command, killProcess, spawnDeno } from "./spawn.ts";

/** The gateway or the egress process. */
export interface RpcChild<Api> {
  api: Api;
  /** Resolves to the signal or exit code when the process exits. */
  exited: Promise<string>;
  /** Sends SIGKILL, and resolves when it has exited. */
  kill(): Promise<unknown>;
}

/**
 * Starts a process that serves `Api` on its standard input and output, and may call `local`. Its log goes to
 * `writeLog`, or else to the launcher's standard error.
 */
export function spawnRpcChild<Api extends object>(
  hostPaths: HostPaths,
  command: Command,
  local: object,
  writeLog?: (text: string) => void,
): RpcChild<Api> {
  const child = spawnDeno(hostPaths, command, {
    stdin: "piped",
    stdout: "piped",
    stderr: writeLog ? "piped" : "inherit",
    // The launcher handles the terminal's signals, so that calls can drain.
    detached: true,
  });
  const logged = writeLog &&
    child.stderr.pipeThrough(new TextDecoderStream()).pipeTo(
      new WritableStream({ write: (text) => writeLog(text) }),
    );
  const exited = Promise.all([child.status, logged]).then(([{ code, signal }]) =>
    signal ?? `exit code ${code}`
  );
  return {
    api: connectRpc<Api>(createStreamTransport(child.stdout, child.stdin), local),
    exited,
    kill() {
      killProcess(child);
      return exited;
    },
  };
}
