import type { Clock, Timer } from "../../../../lib/async/clock.ts";
import { getErrorMessage } from "../../../../lib/errors.ts";
import { InFlightMap } from "../../../../lib/in_flight_map.ts";
import type { JsonObject } from "../../../../lib/json/parse.ts";
import { truncateCodePoints } from "../../../../lib/text/length.ts";
import { createRedactor } from "../../../../lib/text/redaction.ts";
import type { CallFailure } from "../../../../protocol/call.ts";
import { MAX_ERROR_LENGTH } from "../../../../protocol/ipc/messages.ts";
import { DENIED_NOTIFICATION } from "../../../../protocol/mcp_server.ts";
import { EMPTY_REGISTRATION } from "../../../../protocol/registration/registration_rules.ts";
import type { McpCapabilities, Registration } from "../../../../protocol/registration/types.ts";
import { ActivityReporter } from "../../activity_reporter.ts";
import type { InFlightCall } from "../../in_flight_call.ts";
import { LoadError } from "../../plugin_error.ts";
import type { PluginRuntime, RuntimeOptions } from "../../plugin_runtime.ts";
import { describeShutdownReason, type ShutdownReason } from "../../shutdown_reason.ts";
import { findDenials } from "./denials.ts";
import { performHandshake } from "./handshake.ts";
import { McpSession, RpcError, TransportError } from "./session.ts";
import { subscribeToChanges } from "./subscription.ts";
import { fetchTools } from "./tool_list.ts";
import type { McpTransport } from "./transport.ts";

/** After a timeout, a server that does not answer a ping within this time is replaced. */
const PING_TIMEOUT_MS = 1000;
/** Bounds the work that a server causes by announcing changes. */
const MIN_REFRESH_INTERVAL_MS = 1000;

/** One MCP server behind the call path, over any transport. Every message from it is untrusted. */
export class McpRuntime implements PluginRuntime {
  readonly holdsTimer = false;
  readonly #options: RuntimeOptions;
  readonly #transport: McpTransport;
  readonly #clock: Clock;
  readonly #session: McpSession;
  readonly #activity: ActivityReporter;
  readonly #redactSecrets: (text: string) => string;
  readonly #loaded = Promise.withResolvers<void>();
  /** By request id. */
  readonly #calls = new InFlightMap<number, InFlightCall>();
  #state: "loading" | "serving" | "ended" = "loading";
  #capabilities!: McpCapabilities;
  #exited!: Promise<ShutdownReason>;
  #stopped?: Promise<ShutdownReason>;
  #drained?: PromiseWithResolvers<void>;
  #endReason?: ShutdownReason;
  #loadFailure?: CallFailure;
  #loadTimer?: Timer;
  #pingTimer?: Timer;
  #refreshTimer?: Timer;
  #subscription?: Timer;
  #loadedAt = 0;
  #isRefreshing = true;
  #areToolsStale = false;
  #hasServedCall = false;

  constructor(options: RuntimeOptions, transport: McpTransport, clock: Clock) {
    this.#options = options;
    this.#transport = transport;
    this.#clock = clock;
    this.#redactSecrets = createRedactor(options.spec.secrets);
    this.#session = new McpSession(
      transport,
      (method, params) => this.#handleNotification(method, params),
      (method) => this.#logWarning("MCP server's request is refused", { method: this.#readText(method) }),
    );
    this.#activity = new ActivityReporter(
      clock,
      () => this.#calls.size > 0,
      (isBusy) => transport.setBusy(isBusy),
    );
  }

  get instance(): number {
    return this.#transport.instance;
  }

  get availability(): PluginRuntime["availability"] {
    return this.#state === "ended" ? "ended" : "available";
  }

  get isQuiescent(): boolean {
    return this.#state === "serving" && this.#calls.size === 0;
  }

  start(): Promise<void> {
    this.#exited = this.#runServer();
    return this.#loaded.promise;
  }

  call(call: InFlightCall): void {
    const { target: { kind, name }, context } = call;
    const input = call.input as string;
    call.id = this.#session.sendRequest(
      kind === "tool" ? "tools/call" : name,
      kind === "tool" ? `"name":${JSON.stringify(name)},"arguments":${input}` : input.slice(1, -1),
      (response) => this.#handleResponse(call, response),
      context.onProgress !== undefined,
    );
    call.sentTo = this;
    this.#calls.set(call.id, call);
    this.#hasServedCall = true;
    this.#activity.markBusy();
  }

  /** A server does not answer a cancelled request, so the call ends here, and a ping shows whether it is blocked. */
  abortCall(id: number, cause: "timeout" | "cancelled"): void {
    const call = this.#calls.get(id)!;
    this.#session.cancelRequest(id, cause);
    this.#removeCall(call);
    this.#options.dispatcher.failCall(call, { kind: cause });
    if (this.#pingTimer || this.#state === "ended") return;
    const { spec, onEvent } = this.#options;
    const timeoutMs = cause === "timeout" ? PING_TIMEOUT_MS : spec.limits.timeoutSeconds * 1000;
    const reason = { kind: "unresponsive", seconds: Math.ceil(timeoutMs / 1000) } as const;
    this.#pingTimer = this.#clock.setTimeout(() => onEvent({ type: "stuck", reason }), timeoutMs);
    this.#session.sendRequest("ping", "", () => this.#pingTimer = void this.#pingTimer?.cancel());
  }

  stop(): Promise<ShutdownReason> {
    return this.#stopped ??= (async () => {
      // Each call ends at its deadline at the latest.
      if (this.#calls.size > 0) await (this.#drained = Promise.withResolvers()).promise;
      this.#endServer({ kind: "stopped" }, this.#hasServedCall && !this.#pingTimer);
      return await this.#exited;
    })();
  }

  async #runServer(): Promise<ShutdownReason> {
    const { spec, dispatcher, onEvent } = this.#options;
    const exit = await this.#transport.runSession({
      onOpen: () => void this.#loadServer(),
      onMessage: (message) => this.#session.handleMessage(message),
      onRequestError: (id, error) => this.#session.failRequest(id, error),
      onClose: () => this.#markEnded(),
      onCpuLimit: () => onEvent({ type: "stuck", reason: { kind: "background_cpu" } }),
      countPendingRequests: () => this.#session.pendingCount,
    });
    this.#markEnded();
    const reason = this.#endReason ?? exit.reason;
    const output = exit.output.join("\n");
    this.#reportDenials(output);
    const details = {
      error: describeShutdownReason(reason, spec.limits).replace(/\.?$/, ".") +
        (output && ` Its last output:\n${output}`),
    };
    for (const call of this.#calls.values()) {
      this.#removeCall(call);
      dispatcher.failCall(call, { kind: "failed" }, details);
    }
    this.#loaded.reject(
      new LoadError({ error: `The MCP server did not start: ${details.error}` }, this.#loadFailure),
    );
    onEvent({ type: "exited", reason });
    return reason;
  }

  #markEnded(): void {
    this.#state = "ended";
    this.#activity.stop();
    for (const timer of [this.#loadTimer, this.#pingTimer, this.#refreshTimer, this.#subscription]) {
      timer?.cancel();
    }
  }

  #endServer(reason: ShutdownReason, isGraceful = false): void {
    if (this.#state === "ended") return;
    this.#endReason = reason;
    this.#markEnded();
    this.#transport.close(isGraceful);
  }

  async #loadServer(): Promise<void> {
    const { spec, onEvent } = this.#options;
    const timeoutMs = spec.limits.timeoutSeconds * 1000;
    this.#loadTimer = this.#clock.setTimeout(() => this.#endServer({ kind: "handshake_timeout" }), timeoutMs);
    try {
      this.#capabilities = await performHandshake(
        this.#session,
        spec.mcpServer?.kind === "url",
        (revision) => this.#transport.setRevision?.(revision),
      );
      if (this.#session.envelope) {
        this.#subscription = subscribeToChanges(this.#session, this.#clock, () => this.#markToolsStale());
      }
      const registration = await this.#fetchRegistration();
      if (this.#state === "ended") return;
      this.#loadedAt = this.#clock.now();
      this.#loadTimer.cancel();
      this.#state = "serving";
      onEvent({ type: "loaded", registration, snapshots: new Map() });
      this.#loaded.resolve();
      // The launcher treats a process as busy until the reporter's first idle report.
      this.#activity.markBusy();
      this.#finishRefresh();
    } catch (error) {
      if (error instanceof TransportError) this.#loadFailure = error.failure;
      this.#endServer({ kind: "mcp_error", message: this.#describeError(error) });
    }
  }

  async #fetchRegistration(): Promise<Registration> {
    this.#areToolsStale = false;
    const tools = this.#capabilities.tools
      ? await fetchTools(this.#session, this.#options.spec.name, (reason) => this.#logWarning(reason))
      : [];
    return { ...EMPTY_REGISTRATION, tools, mcpCapabilities: this.#capabilities };
  }

  async #refreshTools(): Promise<void> {
    this.#isRefreshing = true;
    try {
      const registration = await this.#fetchRegistration();
      if (this.#state === "serving") this.#options.onEvent({ type: "toolsChanged", registration });
    } catch (error) {
      this.#logWarning("MCP server keeps its previous tools", { error: this.#describeError(error) });
    }
    if (this.#state === "ended") return;
    this.#refreshTimer = this.#clock.setTimeout(() => this.#finishRefresh(), MIN_REFRESH_INTERVAL_MS);
  }

  #markToolsStale(): void {
    this.#areToolsStale = true;
    if (!this.#isRefreshing) this.#refreshTools();
  }

  #finishRefresh(): void {
    this.#isRefreshing = false;
    if (this.#areToolsStale) this.#refreshTools();
  }

  #handleResponse(call: InFlightCall, response: JsonObject | RpcError): void {
    const { dispatcher } = this.#options;
    this.#removeCall(call);
    if (response instanceof TransportError) return this.#handleTransportError(call, response);
    if (response instanceof RpcError) {
      const message = this.#readText(response.message);
      this.#reportDenials(message);
      return dispatcher.failCall(call, { kind: "public", message, code: response.code });
    }
    if (response.resultType === "input_required") {
      const message = "The MCP server needs sampling or elicitation for this call, which Bulkhead refuses.";
      return dispatcher.failCall(call, { kind: "public", message });
    }
    if (response.isError === true && Array.isArray(response.content)) {
      this.#reportDenials(this.#readText(response.content[0]?.text));
    }
    dispatcher.completeCall(call, "", response);
  }

  #handleTransportError(call: InFlightCall, { failure, message, isSessionExpired }: TransportError): void {
    const { dispatcher, onEvent } = this.#options;
    // A session that is newer than the call has not expired: the server refuses the call itself.
    if (!isSessionExpired || call.startedAt < this.#loadedAt) {
      return dispatcher.failCall(call, failure, { error: this.#readText(message) });
    }
    onEvent({ type: "stuck", reason: { kind: "mcp_error", message: "its session has expired" } });
    onEvent({ type: "recalled", calls: [call] });
  }

  #handleNotification(method: string, params: JsonObject): void {
    if (method === "notifications/progress") {
      const { progressToken, progress, total, message } = params;
      if (typeof progress !== "number") return;
      this.#calls.get(progressToken as number)?.context.onProgress?.({
        progress,
        ...typeof total === "number" && { total },
        ...typeof message === "string" && { message: this.#readText(message) },
      });
    } else if (method === "notifications/tools/list_changed") {
      this.#markToolsStale();
    } else if (method === "notifications/resources/list_changed") {
      this.#options.onEvent({ type: "listChanged", list: "resources" });
    } else if (method === "notifications/prompts/list_changed") {
      this.#options.onEvent({ type: "listChanged", list: "prompts" });
    } else if (method === DENIED_NOTIFICATION) this.#reportDenials(this.#readText(params.message));
  }

  #removeCall(call: InFlightCall): void {
    this.#calls.delete(call.id);
    if (this.#calls.size === 0) this.#drained?.resolve();
  }

  #reportDenials(text: string): void {
    if (this.#options.spec.mcpServer?.kind === "url") return;
    for (const denial of findDenials(text, this.#options.spec)) {
      this.#options.onEvent({ type: "denied", denial });
    }
  }

  /** Reads text that the server chose, up to a bounded length, with its secrets redacted. */
  #readText(value: unknown): string {
    if (typeof value !== "string") return "";
    return truncateCodePoints(this.#redactSecrets(value.slice(0, 4 * MAX_ERROR_LENGTH)), MAX_ERROR_LENGTH);
  }

  #describeError(error: unknown): string {
    const message = this.#readText(getErrorMessage(error));
    return error instanceof RpcError && !(error instanceof TransportError)
      ? `it answered with error ${error.code}: ${message}`
      : message;
  }

  #logWarning(message: string, fields: Record<string, string> = {}): void {
    const { spec, dispatcher } = this.#options;
    dispatcher.log.warn(message, { plugin: spec.name, ...fields });
  }
}
