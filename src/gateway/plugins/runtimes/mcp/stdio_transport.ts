import { type Clock, type Timer, waitForDelay } from "../../../../lib/async/clock.ts";
import { MIB } from "../../../../lib/units.ts";
import { BatchedWriter } from "../../../../protocol/ipc/batched_writer.ts";
import type { Channel } from "../../../../protocol/ipc/channel.ts";
import type { LauncherApi } from "../../../../protocol/ipc/control.ts";
import { ProtocolError } from "../../../../protocol/ipc/frames.ts";
import { MAX_UNBATCHED_CALLS } from "../../../../protocol/ipc/messages.ts";
import { readText } from "../../plugin_error.ts";
import type { RuntimeOptions } from "../../plugin_runtime.ts";
import type { ShutdownReason } from "../../shutdown_reason.ts";
import type { IpcServer } from "../deno/ipc_server.ts";
import { runSandbox } from "../run_sandbox.ts";
import { LineReader } from "./line_reader.ts";
import { parseServerMessage } from "./server_message.ts";
import type { McpTransport, TransportExit, TransportListener } from "./transport.ts";

/** From the end of its input until a server is killed. */
const EXIT_GRACE_MS = 1000;
const MAX_UNREAD_BYTES = 32 * MIB;
/** Reading pauses for output that answers no request, so a flood of it blocks the server and not the gateway. */
const UNSOLICITED_LINES_PER_MS = 2;
const UNSOLICITED_BYTES_PER_MS = 2000;
/** Shorter pauses are accumulated. */
const MIN_PAUSE_MS = 10;
/** A line without one is not parsed, since a parse error is slow. */
const OPENING_BRACE = 0x7b;
const MAX_LOGGED_LINE_LENGTH = 1000;
const ACKNOWLEDGEMENT = "\n";

export interface StdioEnvironment {
  launcher: LauncherApi;
  ipcServer: IpcServer;
  clock: Clock;
}

/**
 * One local server, whose standard input and output are connections to the gateway's socket. A `package` server has
 * one for both. A `command` has two, so that the flags that it sets on one descriptor do not affect the other.
 */
export class StdioTransport implements McpTransport {
  instance!: number;
  readonly #options: RuntimeOptions;
  readonly #environment: StdioEnvironment;
  readonly #connections = new Set<Deno.Conn>();
  #listener!: TransportListener;
  #input?: Deno.Conn;
  #writer?: BatchedWriter;
  #reading?: Promise<void>;
  #violation?: ShutdownReason;
  #killTimer?: Timer;
  #pauseMs = 0;
  #isClosed = false;

  constructor(options: RuntimeOptions, environment: StdioEnvironment) {
    this.#options = options;
    this.#environment = environment;
  }

  async runSession(listener: TransportListener): Promise<TransportExit> {
    this.#listener = listener;
    const { spec } = this.#options;
    const { launcher, ipcServer } = this.#environment;
    const isCommand = spec.mcpServer!.kind === "command";
    using handshake = ipcServer.expectSandbox(
      (channel) => this.#attachInput(channel, !isCommand),
      (channel) => isCommand ? this.#attachOutput(channel) : channel.close(),
    );
    this.instance = handshake.instance;
    const reason = await runSandbox(launcher, this.#options, handshake);
    // A reply may precede the exit.
    await this.#reading;
    this.#closeConnections();
    this.#killTimer?.cancel();
    const output = await launcher.takeLastOutput(this.instance).catch(() => []);
    return { reason: this.#violation ?? reason, output };
  }

  sendMessage(json: string): void {
    if (this.#isClosed) return;
    this.#writer!.write(json, "\n");
    if (this.#writer!.bufferedLength > MAX_UNREAD_BYTES) this.#reportViolation("it does not read its input");
  }

  setBusy(isBusy: boolean): void {
    // This rejects only if the launcher has exited.
    this.#environment.launcher.setBusy(this.instance, isBusy).catch(() => {});
  }

  close(isGraceful: boolean): void {
    if (!isGraceful || this.#isClosed || !this.#input) return this.#killProcess(false);
    this.#input.closeWrite().catch(() => {});
    this.#killTimer = this.#environment.clock.setTimeout(() => this.#killProcess(false), EXIT_GRACE_MS);
  }

  #killProcess(isDisconnected: boolean): void {
    this.#closeConnections();
    this.#environment.launcher.killSandbox(this.instance, isDisconnected).catch(() => {});
  }

  #reportViolation(message: string): void {
    this.#violation = { kind: "mcp_error", message };
    this.#killProcess(false);
  }

  #closeConnections(): void {
    for (const connection of this.#connections) connection.close();
    this.#connections.clear();
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#listener.onClose();
  }

  #detachConnection(channel: Channel): Deno.Conn {
    const connection = channel.detach() as Deno.Conn;
    this.#connections.add(connection);
    return connection;
  }

  #attachInput(channel: Channel, isDuplex: boolean): void {
    if (this.#isClosed) return channel.close();
    const input = this.#input = this.#detachConnection(channel);
    const listener = this.#listener;
    this.#writer = new BatchedWriter(
      input,
      (flush) => listener.countPendingRequests() <= MAX_UNBATCHED_CALLS ? flush() : setImmediate(flush),
    );
    this.#writer.write(ACKNOWLEDGEMENT);
    if (isDuplex) this.#reading = this.#readMessages(input);
    listener.onOpen();
    this.#environment.launcher.waitForCpuLimit(this.instance)
      .then((isExceeded) => isExceeded && listener.onCpuLimit(), () => {});
  }

  #attachOutput(channel: Channel): void {
    if (this.#isClosed) return channel.close();
    const output = this.#detachConnection(channel);
    output.write(new TextEncoder().encode(ACKNOWLEDGEMENT)).catch(() => {});
    this.#reading = this.#readMessages(output);
  }

  async #readMessages(connection: Deno.Conn): Promise<void> {
    const reader = new LineReader();
    try {
      for (let count; (count = await connection.read(reader.getFreeSpace())) !== null;) {
        reader.consumeBytes(count, this.#handleLine);
        if (this.#pauseMs < MIN_PAUSE_MS) continue;
        await this.#pauseReading();
      }
    } catch (error) {
      if (error instanceof ProtocolError) return this.#reportViolation(error.message);
    }
    if (!this.#isClosed) this.#killProcess(this.#killTimer === undefined);
  }

  /** In steps, so that the end of the process does not wait for a long pause. */
  async #pauseReading(): Promise<void> {
    for (; this.#pauseMs >= MIN_PAUSE_MS && !this.#isClosed; this.#pauseMs -= MIN_PAUSE_MS) {
      await waitForDelay(this.#environment.clock, MIN_PAUSE_MS);
    }
  }

  readonly #handleLine = (line: Uint8Array): void => {
    if (this.#isClosed) return;
    const message = line.includes(OPENING_BRACE) ? parseServerMessage(line) : undefined;
    if (message && this.#listener.onMessage(message)) return;
    this.#pauseMs += 1 / UNSOLICITED_LINES_PER_MS + line.length / UNSOLICITED_BYTES_PER_MS;
    if (message || line.length <= 1) return;
    const { spec, dispatcher } = this.#options;
    dispatcher.log.warn("MCP server wrote a line to stdout that is not JSON-RPC; it is ignored", {
      plugin: spec.name,
      line: readText(line, spec, MAX_LOGGED_LINE_LENGTH),
    });
  };
}
