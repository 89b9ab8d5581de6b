import type { SandboxTicket } from "../../protocol/ipc/control.ts";
import type { ServerLaunch } from "../../protocol/mcp_server.ts";
import type { KernelFeatures } from "../isolation/kernel/features.ts";
import { hasDirectNetwork, type SandboxPolicy } from "../policy/sandbox_policy.ts";
import { toCommandTicket } from "./command_ticket.ts";

/** Returns the line that a sandbox reads from its standard input. `policy` has the process's own egress socket. */
export function encodeTicket(
  policy: SandboxPolicy,
  kernel: KernelFeatures,
  secret: string,
  serverLaunch: ServerLaunch | undefined,
): Uint8Array {
  const ticket: SandboxTicket = {
    socket: policy.ipcSocket,
    secret,
    memoryMb: policy.limits.memoryMb,
    usesNpm: policy.usesNpm,
    grantedHome: policy.environment.HOME,
    hasNetwork: hasDirectNetwork(policy) || policy.egress !== undefined,
    egressSocket: policy.egress?.socket,
    serverLaunch,
    emulatesChmod: kernel.hasSeccomp && policy.grants.write.length > 0,
  };
  const isCommand = policy.mcpServer?.kind === "command";
  return new TextEncoder().encode(JSON.stringify(isCommand ? toCommandTicket(ticket) : ticket) + "\n");
}
