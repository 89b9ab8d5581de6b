import type { Clock } from "../../../../../lib/async/clock.ts";
import { getErrorMessage } from "../../../../../lib/errors.ts";
import { isObject, type JsonObject } from "../../../../../lib/json/parse.ts";
import { quoteValue } from "../../../../../lib/text/escape.ts";
import type { EgressApi } from "../../../../../protocol/ipc/egress.ts";
import type { RemoteAuthorization } from "../../../../connections/remote_authorization.ts";
import type { RuntimeOptions } from "../../../plugin_runtime.ts";
import type { ShutdownReason } from "../../../shutdown_reason.ts";
import { MODERN_REVISION } from "../handshake.ts";
import { TransportError } from "../session.ts";
import type { McpTransport, TransportExit, TransportListener } from "../transport.ts";
import { CONNECT_RESULT, CONNECT_TOOL_LOCAL_NAME } from "./connect_tool.ts";
import type { HttpClient } from "./http_client.ts";
import { buildParameterHeaders, type HeaderParameters, parseHeaderParameters } from "./parameter_headers.ts";

/** Each request from the server costs an HTTP request to answer it. Past this many, answers are dropped. */
const MAX_OPEN_REPLIES = 16;
/** A server should end an event stream after its response. One that stays open for this long is closed. */
const STREAM_END_TIMEOUT_MS = 1000;

export interface RemoteEnvironment {
  egress: Pick<EgressApi, "getGatewaySocket">;
  authorization: RemoteAuthorization;
  clock: Clock;
}

/** Starts the egress process and loads the client library, which a server's response time should not include. */
export function prepareRemoteServers({ egress }: RemoteEnvironment): Promise<unknown> {
  // Each session reports a failure of either.
  return Promise.allSettled([import("./http_client.ts"), egress.getGatewaySocket()]);
}

/** One session with a remote server. */
export class HttpTransport implements McpTransport {
  /** It has no process. */
  readonly instance = 0;
  readonly #options: RuntimeOptions;
  readonly #environment: RemoteEnvironment;
  readonly #closed = Promise.withResolvers<ShutdownReason>();
  /** By request id. */
  readonly #openRequests = new Map<unknown, { method: string; controller: AbortController }>();
  /** By the server's name for a tool. */
  readonly #headerParameters = new Map<unknown, HeaderParameters>();
  #listener!: TransportListener;
  #client!: HttpClient;
  /** Later messages wait for `notifications/initialized`, since HTTP requests have no order. */
  #initialized: Promise<unknown> | undefined;
  #openReplyCount = 0;
  #isModern = false;
  #isClosed = false;

  constructor(options: RuntimeOptions, environment: RemoteEnvironment) {
    this.#options = options;
    this.#environment = environment;
  }

  async runSession(listener: TransportListener): Promise<TransportExit> {
    this.#listener = listener;
    try {
      const { createHttpClient } = await import("./http_client.ts");
      this.#client = await createHttpClient(this.#options, this.#environment, {
        onMessage: (message) => this.#handleMessage(message),
        onFailure: (message) => this.#closeSession({ kind: "mcp_error", message }),
      });
    } catch (error) {
      return { reason: { kind: "spawn_failed", message: getErrorMessage(error) }, output: [] };
    }
    if (!this.#isClosed) listener.onOpen();
    const reason = await this.#closed.promise;
    await this.#client.close();
    return { reason, output: [] };
  }

  sendMessage(json: string, request?: { id: number; method: string }): void {
    if (this.#isClosed) return;
    const message: JsonObject = JSON.parse(json);
    if (request) this.#sendRequest(message, request.id, request.method);
    else if (message.method === undefined) this.#sendReply(message);
    else this.#sendNotification(message);
  }

  setRevision(revision: string | undefined): void {
    this.#isModern = revision === MODERN_REVISION;
    // In the other revision, each request names it.
    if (revision && !this.#isModern) this.#client.setRevision(revision);
  }

  setBusy(): void {}

  close(): void {
    this.#closeSession({ kind: "stopped" });
  }

  #closeSession(reason: ShutdownReason): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#listener.onClose();
    this.#closed.resolve(reason);
  }

  async #sendRequest(message: JsonObject, id: number, method: string): Promise<void> {
    const controller = new AbortController();
    this.#openRequests.set(id, { method, controller });
    const failRequest = (error: TransportError) => {
      if (this.#openRequests.delete(id) && !this.#isClosed) this.#listener.onRequestError(id, error);
    };
    await this.#initialized;
    const { name, arguments: args } = method === "tools/call" ? message.params as JsonObject : {};
    if (name === CONNECT_TOOL_LOCAL_NAME) return this.#handleMessage({ id, result: CONNECT_RESULT });
    const parameters = this.#headerParameters.get(name);
    await this.#client.sendMessage(message, {
      headers: parameters && buildParameterHeaders(parameters, args),
      requestSignal: controller.signal,
      onRequestStreamEnd: () =>
        this.#openRequests.has(id) &&
        failRequest(new TransportError({ kind: "failed" }, "its event stream ended without a response")),
    }).catch(failRequest);
  }

  #sendNotification(message: JsonObject): void {
    if (message.method === "notifications/cancelled") {
      const { requestId } = message.params as JsonObject;
      this.#openRequests.get(requestId)?.controller.abort();
      this.#openRequests.delete(requestId);
      // In that revision, closing the request is the cancellation.
      if (this.#isModern) return;
    }
    // If the server is failing, the next request reports it.
    const sent = this.#client.sendMessage(message).catch(() => {});
    if (message.method === "notifications/initialized") this.#initialized = sent;
  }

  async #sendReply(message: JsonObject): Promise<void> {
    if (this.#openReplyCount >= MAX_OPEN_REPLIES) return;
    this.#openReplyCount++;
    await this.#client.sendMessage(message).catch(() => {});
    this.#openReplyCount--;
  }

  #handleMessage(message: JsonObject): void {
    if (this.#isClosed) return;
    const { id, method, result } = message;
    if (method === undefined) {
      const request = this.#openRequests.get(id);
      // Not at once, which would also close a connection that the next request can reuse.
      if (request) {
        this.#environment.clock.setTimeout(() => request.controller.abort(), STREAM_END_TIMEOUT_MS);
      }
      const isToolList = request?.method === "tools/list";
      if (isToolList && this.#isModern && isObject(result) && Array.isArray(result.tools)) {
        result.tools = result.tools.filter((tool) => !isObject(tool) || this.#recordHeaderParameters(tool));
      }
      this.#openRequests.delete(id);
    }
    this.#listener.onMessage(message);
  }

  /** Returns whether the tool's declarations are valid. */
  #recordHeaderParameters({ name, inputSchema }: JsonObject): boolean {
    try {
      const parameters = parseHeaderParameters(inputSchema);
      if (parameters.size === 0) this.#headerParameters.delete(name);
      else this.#headerParameters.set(name, parameters);
      return true;
    } catch (error) {
      const { spec, dispatcher } = this.#options;
      dispatcher.log.warn(`tool ${quoteValue(name)} is skipped: ${getErrorMessage(error)}`, {
        plugin: spec.name,
      });
      return false;
    }
  }
}
