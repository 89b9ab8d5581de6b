import type { Clock, Timer } from "../../../../lib/async/clock.ts";
import { getNextId } from "../../../../lib/async/pending_requests.ts";
import { formatErrorWithCause } from "../../../../lib/errors.ts";
import { truncateCodePoints } from "../../../../lib/text/length.ts";
import { MIB } from "../../../../lib/units.ts";
import type { Channel } from "../../../../protocol/ipc/channel.ts";
import type { LauncherApi } from "../../../../protocol/ipc/control.ts";
import {
  type CallReply,
  decodeMessage,
  type SandboxMessage,
} from "../../../../protocol/ipc/decode_message.ts";
import { FrameTooLargeError, ProtocolError } from "../../../../protocol/ipc/frames.ts";
import { MAX_ERROR_LENGTH, MAX_UNBATCHED_CALLS, ToSandbox } from "../../../../protocol/ipc/messages.ts";
import { MAX_FRAME_BYTES } from "../../../../protocol/limits.ts";
import type { HostMode } from "../../../../sdk/types/plugin_api.ts";
import type { Database } from "../../../../storage/database.ts";
import { ActivityReporter } from "../../activity_reporter.ts";
import type { InFlightCall } from "../../in_flight_call.ts";
import { LoadError } from "../../plugin_error.ts";
import type { LoadResult, PluginRuntime, RuntimeOptions } from "../../plugin_runtime.ts";
import { createSandboxServices } from "../../services/sandbox_services.ts";
import { describeShutdownReason, type ShutdownReason } from "../../shutdown_reason.ts";
import { runSandbox } from "../run_sandbox.ts";
import { createCallHeadEncoder } from "./call_head.ts";
import type { IpcServer } from "./ipc_server.ts";
import { monitorLiveness } from "./liveness.ts";
import { createLoadHandler } from "./load_handler.ts";
import { createLoadRequest } from "./load_request.ts";
import { RecallController } from "./recall_controller.ts";
import { createRegistrationParser } from "./registration_parser.ts";
import { SentCalls } from "./sent_calls.ts";
import { settleCall } from "./settle_call.ts";
import { StallMonitor } from "./stall_monitor.ts";

/** A handler that has not settled this long after its deadline is stuck. */
const MAX_GRACE_MS = 1000;
/** Calls wait during the grace period, so it is at most this fraction of their timeout. */
const GRACE_FRACTION = 1 / 4;
/** A sandbox with more unread bytes than this gets no more calls. */
const MAX_UNREAD_BYTES = 32 * MIB;

/** What all Deno sandboxes of a gateway share. */
export interface SandboxEnvironment {
  launcher: LauncherApi;
  ipcServer: IpcServer;
  db: Database;
  clock: Clock;
  cwd: string;
  mode: HostMode;
}

/** The gateway's end of one Deno sandbox: handshake, liveness and calls. Every message from it is untrusted. */
export class SandboxProcess implements PluginRuntime {
  instance!: number;
  holdsTimer = false;
  readonly #options: RuntimeOptions;
  readonly #environment: SandboxEnvironment;
  readonly #loaded = Promise.withResolvers<void>();
  readonly #parseRegistration = createRegistrationParser();
  readonly #calls = new SentCalls();
  readonly #encodeHead = createCallHeadEncoder();
  readonly #stallMonitor: StallMonitor;
  readonly #activity: ActivityReporter;
  readonly #recall: RecallController;
  readonly #handleLoadMessage: ReturnType<typeof createLoadHandler>;
  #state: "loading" | "serving" | "killed" = "loading";
  /** A pong is overdue by the plugin's whole timeout. */
  #isUnresponsive = false;
  #exited!: Promise<ShutdownReason>;
  #channel?: Channel;
  #services?: ReturnType<typeof createSandboxServices>;
  #liveness?: ReturnType<typeof monitorLiveness>;
  #lastCallId = 0;
  /** Bounds `install`, and later the shutdown callbacks. */
  #killTimer?: Timer;
  #killReason?: ShutdownReason;
  #loadError?: LoadError;
  #stopped?: Promise<ShutdownReason>;

  constructor(options: RuntimeOptions, environment: SandboxEnvironment) {
    this.#options = options;
    this.#environment = environment;
    this.#activity = new ActivityReporter(
      environment.clock,
      () => this.#calls.size > 0,
      // This rejects only if the launcher has exited.
      (isBusy) => environment.launcher.setBusy(this.instance, isBusy).catch(() => {}),
    );
    this.#stallMonitor = new StallMonitor(environment.clock, {
      isPongPending: () => this.#liveness!.isPongPending(),
      countCalls: () => this.#calls.size,
      sendPing: () => {
        this.#liveness!.requirePong();
        this.#recall.recordPing();
      },
      onStall: (stalledMs) => this.#handleStall(stalledMs),
      onSaturationChange: () => options.onEvent({ type: "statusChanged" }),
    });
    this.#recall = new RecallController(this.#calls, this.#stallMonitor, options.onEvent);
    this.#handleLoadMessage = createLoadHandler(options, this.#parseRegistration);
  }

  get availability(): PluginRuntime["availability"] {
    if (this.#state === "killed") return "ended";
    if (this.#recall.isBlocked || this.#recall.hasRecalledFrames || this.#calls.hasTimedOutCall) {
      return "paused";
    }
    return this.#stallMonitor.isSaturated ? "saturated" : "available";
  }

  get isQuiescent(): boolean {
    return this.#state === "serving" && this.#calls.size === 0 && this.#stallMonitor.isConfirmed;
  }

  start(): Promise<void> {
    this.#exited = this.#runProcess();
    return this.#loaded.promise;
  }

  call(call: InFlightCall): void {
    const { dispatcher } = this.#options;
    if (this.#channel!.buffered > MAX_UNREAD_BYTES) return dispatcher.failCall(call, { kind: "busy" });
    const id = getNextId(this.#lastCallId);
    this.#calls.addCall(id, call);
    try {
      this.#channel!.sendFrame(ToSandbox.call, id, this.#encodeHead(call), call.input);
    } catch (error) {
      this.#calls.removeCall(id);
      if (!(error instanceof FrameTooLargeError)) throw error;
      return dispatcher.failCall(call, { kind: "input_too_large" });
    }
    this.#activity.markBusy();
    this.#lastCallId = call.id = id;
    call.sentTo = this;
    this.#stallMonitor.recordActivity();
  }

  abortCall(id: number, cause: "timeout" | "cancelled"): void {
    this.#channel!.sendFrame(ToSandbox.abort, id, cause);
    if (cause === "cancelled") return;
    const { spec, onEvent } = this.#options;
    const graceMs = Math.min(MAX_GRACE_MS, spec.limits.timeoutSeconds * 1000 * GRACE_FRACTION);
    const reportStuck = () =>
      onEvent({
        type: "stuck",
        reason: this.#stallMonitor.isStalled
          ? { kind: "unresponsive", seconds: Math.round(this.#stallMonitor.stalledMs / 1000) || 1 }
          : { kind: "stuck" },
      });
    this.#calls.markTimedOut(id, this.#environment.clock.setTimeout(reportStuck, graceMs));
    this.#stallMonitor.recordActivity();
  }

  stop(): Promise<ShutdownReason> {
    return this.#stopped ??= (async () => {
      if (this.#state === "loading") this.#killProcess({ kind: "stopped" });
      await this.#drainCalls();
      if (this.#state !== "killed") {
        this.#channel!.sendFrame(ToSandbox.shutdown);
        this.#killTimer = this.#startTimeout(() => this.#killProcess({ kind: "shutdown_timeout" }));
        if (this.#isUnresponsive) this.#killProcess({ kind: "stuck" });
        this.#stallMonitor.recordActivity();
      }
      return await this.#exited;
    })();
  }

  #handleStall(stalledMs: number): void {
    // An overdue handler that blocks the Worker also prevents the shutdown callbacks from starting.
    if (this.#killTimer && this.#calls.size > 0 && stalledMs >= MAX_GRACE_MS) {
      return this.#killProcess({ kind: "stuck" });
    }
    if (!this.#stopped) this.#recall.requestRecall(stalledMs, this.#lastCallId);
  }

  async #runProcess(): Promise<ShutdownReason> {
    const { spec, onEvent } = this.#options;
    const { launcher, ipcServer } = this.#environment;
    using handshake = ipcServer.expectSandbox(
      (channel) => this.#beginLoad(channel),
      (channel) => this.#state === "killed" ? channel.close() : this.#recall.attachWatchdog(channel),
    );
    this.instance = handshake.instance;
    let reason = await runSandbox(launcher, this.#options, handshake);
    if (reason.kind === "spawn_failed") this.#loadError = new LoadError({ error: reason.message });
    else reason = this.#killReason ?? reason;
    this.#killProcess();
    const error = `The plugin did not load: ${describeShutdownReason(reason, spec.limits)}.`;
    this.#loaded.reject(this.#loadError ?? new LoadError({ error }));
    onEvent({ type: "exited", reason });
    return reason;
  }

  /** Its calls fail, and are never retried. Without `reason`, the launcher's exit reason applies. */
  #killProcess(reason?: ShutdownReason, isDisconnected = false): void {
    if (this.#state === "killed") return;
    this.#state = "killed";
    this.#killReason = reason;
    this.#killTimer?.cancel();
    this.#liveness?.stop();
    this.#stallMonitor.stop();
    this.#activity.stop();
    this.#recall.closeWatchdog();
    this.#channel?.close();
    this.#services?.store.close();
    this.#services?.files.close();
    this.#calls.failAllCalls((call) => this.#options.dispatcher.failCall(call, { kind: "failed" }));
    // This rejects only if the launcher has exited, which ends the sandbox too.
    this.#environment.launcher.killSandbox(this.instance, isDisconnected).catch(() => {});
  }

  #startTimeout(onTimeout: () => void): Timer {
    return this.#environment.clock.setTimeout(onTimeout, this.#options.spec.limits.timeoutSeconds * 1000);
  }

  #beginLoad(channel: Channel): void {
    if (this.#state === "killed") return channel.close();
    this.#channel = this.#recall.workerChannel = channel;
    channel.setHandlers({
      onFrame: (frame) => this.#handleMessage(decodeMessage(frame)),
      onDrain: () => this.#handleDrain(),
      shouldFlush: () => this.#state !== "loading" && this.#calls.size <= MAX_UNBATCHED_CALLS,
      onClose: (error) => {
        if (error === undefined) return this.#killProcess(undefined, true);
        if (error instanceof LoadError) this.#loadError = error;
        const message = truncateCodePoints(formatErrorWithCause(error), MAX_ERROR_LENGTH);
        this.#killProcess({ kind: "protocol_error", message });
      },
    }, MAX_FRAME_BYTES);
    this.#killTimer = this.#startTimeout(() => this.#killProcess({ kind: "install_timeout" }));
    const request = createLoadRequest(this.#options, this.#environment);
    channel.sendFrame(ToSandbox.load, 0, "", JSON.stringify(request));
  }

  #handleDrain(): void {
    this.#services?.store.startRequests();
    this.#services?.files.resumeRequests();
    this.#recall.handleDrain();
  }

  #continueLoad(message: SandboxMessage): void {
    const result = this.#handleLoadMessage(message);
    if (result instanceof LoadError) {
      this.#loadError = result;
      this.#killProcess();
    } else if (result) this.#beginServing(this.#channel!, result);
  }

  #beginServing(channel: Channel, result: LoadResult): void {
    this.#killTimer = void this.#killTimer?.cancel();
    this.#state = "serving";
    this.#services = createSandboxServices(channel, this.#options, this.#environment.db);
    this.#liveness = monitorLiveness(
      this.#environment.clock,
      this.#options.spec.limits.timeoutSeconds * 1000,
      () => channel.sendFrame(ToSandbox.ping),
      (seconds) => {
        // Calls that are within their deadlines may still complete, so the pool decides when to stop the process.
        const reason = { kind: "unresponsive", seconds } as const;
        this.#isUnresponsive = true;
        this.#options.onEvent({ type: "stuck", reason });
        if (this.#killTimer) this.#killProcess(reason);
      },
    );
    this.#options.onEvent({ type: "loaded", ...result });
    this.#loaded.resolve();
    this.#watchBackgroundCpu();
  }

  async #watchBackgroundCpu(): Promise<void> {
    // The launcher treats a process as busy until the reporter's first idle report.
    this.#activity.markBusy();
    const isExceeded = await this.#environment.launcher.waitForCpuLimit(this.instance).catch(() => false);
    if (isExceeded) this.#options.onEvent({ type: "stuck", reason: { kind: "background_cpu" } });
  }

  #handleMessage(message: SandboxMessage): void {
    if (this.#state === "loading") return this.#continueLoad(message);
    switch (message.type) {
      case "result":
      case "failure":
        return this.#handleReply(message);
      case "store":
      case "file":
      case "next":
        return this.#services!.handleRequest(message, this.#calls.getCall(message.callId));
      case "registered":
        return this.#options.onEvent({ type: "registered", addition: this.#parseRegistration(message.body) });
      case "middlewareDenied":
        return this.#options.onEvent({ type: "middlewareDenied" });
      case "pong":
        this.#liveness!.recordPong();
        this.#stallMonitor.recordPong();
        this.#recall.isBlocked = this.#isUnresponsive = false;
        this.holdsTimer = message.holdsTimer ?? this.holdsTimer;
        return this.#options.onEvent({ type: "statusChanged" });
      case "stopped":
        return this.#killProcess({ kind: "stopped" });
      default:
        throw new ProtocolError(`Unexpected message "${message.type}" in state "${this.#state}"`);
    }
  }

  #handleReply(reply: CallReply): void {
    const call = this.#calls.getCall(reply.callId);
    settleCall(call, reply, this.#options);
    this.#services!.files.releaseCall(call);
    this.#calls.removeCall(reply.callId);
    this.#stallMonitor.recordActivity();
    this.#recall.handleReply();
  }

  /**
   * Resolves once every call has settled or timed out. A call's deadline is suspended while it waits in `next`, so
   * the calls that remain after the plugin's timeout fail, and the sandbox gets no `next` result for them.
   */
  async #drainCalls(): Promise<void> {
    const drained = Promise.withResolvers<void>();
    this.#calls.watchDrain(drained.resolve);
    const timer = this.#startTimeout(() => {
      this.#services!.withholdNextResults();
      for (const call of this.#calls.listCalls()) {
        call.isAborted = true;
        this.#channel!.sendFrame(ToSandbox.abort, call.id, "timeout");
        this.#options.dispatcher.failCall(call, { kind: "timeout" });
      }
      drained.resolve();
    });
    await drained.promise;
    timer.cancel();
  }
}
