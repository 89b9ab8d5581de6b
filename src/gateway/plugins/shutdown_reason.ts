import type { ExitReason } from "../../protocol/ipc/control.ts";
import type { Limits } from "../../protocol/limits.ts";
import { MAX_SERVER_PROCESSES } from "../../protocol/mcp_server.ts";

/** Why a plugin's process ended or was replaced. Only `stopped` is a graceful shutdown. */
export type ShutdownReason =
  | {
    kind:
      | ExitReason
      | "disconnected"
      | "stuck"
      | "background_cpu"
      | "install_timeout"
      | "handshake_timeout"
      | "shutdown_timeout";
  }
  | { kind: "unresponsive"; seconds: number }
  | { kind: "protocol_error" | "mcp_error" | "spawn_failed"; message: string };

/** Returns the text of `last_exit` and of the log's `reason` field. */
export function describeShutdownReason(reason: ShutdownReason, limits: Limits): string {
  switch (reason.kind) {
    case "stopped":
      return "it was stopped";
    case "disconnected":
      return "it exited";
    case "crashed":
      return "it crashed";
    case "memory":
      return `it ran out of memory, with more than ${limits.memoryMb} MB (limits.memory_mb)`;
    case "processes":
      return `it had more than ${MAX_SERVER_PROCESSES} processes`;
    case "storage":
      return `its directories hold more than ${limits.storageMb} MB (limits.storage_mb)`;
    case "background_cpu":
      return `it used more than ${limits.backgroundCpuPercent}% of a core with no call in flight ` +
        "(limits.background_cpu_percent)";
    case "stuck":
      return "a handler was still running long after its deadline";
    case "install_timeout":
      return `install took more than ${limits.timeoutSeconds} s (limits.timeout_seconds)`;
    case "handshake_timeout":
      return `it did not answer initialize and tools/list within ${limits.timeoutSeconds} s (limits.timeout_seconds)`;
    case "shutdown_timeout":
      return `its shutdown callbacks took more than ${limits.timeoutSeconds} s (limits.timeout_seconds)`;
    case "unresponsive":
      return `it did not answer for ${reason.seconds} s`;
    case "protocol_error":
      return `it violated the IPC protocol: ${reason.message}`;
    case "mcp_error":
    case "spawn_failed":
      return reason.message;
  }
}
