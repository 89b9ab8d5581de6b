/** The conditions under which a `command` server may start. It is never run unconfined. */
import { isAbsolute } from "node:path";
import { containsPath, resolveRealPath, statPath } from "../../lib/fs/paths.ts";
import type { CommandServer } from "../../protocol/mcp_server.ts";
import type { SandboxPolicy } from "../policy/sandbox_policy.ts";
import type { KernelFeatures } from "./kernel/features.ts";
import { findOnPath } from "../../lib/fs/find_on_path.ts";

/** Linux reads no more of a script's first line. */
const MAX_SHEBANG_BYTES = 256;

function readInterpreter(path: string): string | undefined {
  using file = Deno.openSync(path);
  const start = new Uint8Array(MAX_SHEBANG_BYTES);
  file.readSync(start);
  return /^#![ \t]*(\/[^\s\0]+)/.exec(new TextDecoder().decode(start))?.[1];
}

/** Returns why the server of `policy` cannot run under `kernel`, if it cannot. */
export function getCommandError(
  { command }: CommandServer,
  { code, grants, egress }: SandboxPolicy,
  kernel: KernelFeatures,
): string | undefined {
  if (kernel.landlockAbi === 0 || !kernel.hasSeccomp) {
    return `A command server needs Landlock and seccomp, but ${kernel.inactiveReason}. ` +
      "Use a Linux host that has both, or a server with package or url.";
  }
  if (egress && !findOnPath("bwrap")) {
    return "A command server with permissions.net or a connection needs bubblewrap for its private network, " +
      'but "bwrap" is not on PATH. Install the package bubblewrap.';
  }
  if (!isAbsolute(command)) return `The command "${command}" is not on PATH. Install it, or give its path.`;
  if (!statPath(command)?.isFile) return `The command ${command} is not a file.`;
  if (resolveRealPath(command) !== code.path) {
    return `${command} now leads to another program. Reload to check it again.`;
  }
  const interpreter = readInterpreter(code.path);
  if (interpreter && !grants.execute!.some((path) => containsPath(path, resolveRealPath(interpreter)))) {
    return `${command} is a script for ${interpreter}. ` +
      `Add that, or the directory of its installation, to permissions.execute.`;
  }
}
