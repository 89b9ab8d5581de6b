/** What `McpRuntime` needs from the connection to one MCP server, local or remote. */
import type { JsonObject } from "../../../../lib/json/parse.ts";
import type { ShutdownReason } from "../../shutdown_reason.ts";
import type { TransportError } from "./session.ts";

export interface TransportListener {
  /** `sendMessage` may be called from now on, and the start-up timeout begins. */
  onOpen(): void;
  /** Gets each message, parsed by `parseServerMessage`. Returns whether it answered a pending request. */
  onMessage(message: JsonObject): boolean;
  /** The request `id` will get no response. */
  onRequestError(id: number, error: TransportError): void;
  /** No further message arrives, and `runSession` is about to resolve. */
  onClose(): void;
  /** The server's process exceeds `background_cpu_percent`. */
  onCpuLimit(): void;
  countPendingRequests(): number;
}

export interface TransportExit {
  reason: ShutdownReason;
  /** The last lines of the server's standard error, with secrets redacted. */
  output: string[];
}

export interface McpTransport {
  /** Identifies the process to the launcher, once `runSession` has been called. */
  readonly instance: number;
  /** Starts or connects to the server, and resolves when it has ended. Never rejects. */
  runSession(listener: TransportListener): Promise<TransportExit>;
  /** Sends one JSON-RPC message. `request` is absent for a notification or a response. */
  sendMessage(json: string, request?: { id: number; method: string }): void;
  /** Called when the handshake tries or has agreed on a protocol revision, and with `undefined` before `initialize`. */
  setRevision?(revision: string | undefined): void;
  setBusy(isBusy: boolean): void;
  /** Ends the server or the connection: at once, or with `isGraceful` after it could finish its work. */
  close(isGraceful: boolean): void;
}
