/** The client side of JSON-RPC with one MCP server, over any transport. */
import { InFlightMap } from "../../../../lib/in_flight_map.ts";
import { isObject, type JsonObject } from "../../../../lib/json/parse.ts";
import { getNextId } from "../../../../lib/async/pending_requests.ts";
import type { CallFailure } from "../../../../protocol/call.ts";
import type { McpTransport } from "./transport.ts";

const METHOD_NOT_FOUND = -32601;
const INTERNAL_ERROR = -32603;
const MAX_ID_LENGTH = 256;
/** Most cancelled requests are never answered, so only the latest are remembered. */
const MAX_CANCELLED_IDS = 1024;

/** An error response. Its message is text that the server chose. */
export class RpcError extends Error {
  constructor(readonly code: number, message: string, readonly data?: unknown) {
    super(message);
  }
}

/** A request to a remote server that got no JSON-RPC response. Its caller gets `failure`, and the log the message. */
export class TransportError extends RpcError {
  /** With `isSessionExpired` the server has not started the request, which a new session may repeat. */
  constructor(
    readonly failure: CallFailure,
    message = "message" in failure ? failure.message : "",
    readonly isSessionExpired = false,
  ) {
    super(INTERNAL_ERROR, message);
  }
}

export type OnResponse = (response: JsonObject | RpcError) => void;

function parseResponse({ result, error }: JsonObject): JsonObject | RpcError {
  if (isObject(result)) return result;
  const { code, message, data } = isObject(error) ? error : {};
  return new RpcError(
    Number.isSafeInteger(code) ? code as number : INTERNAL_ERROR,
    typeof message === "string" ? message : "The MCP server sent a response with no result.",
    data,
  );
}

export class McpSession {
  /** The `_meta` of every request, in a revision without `initialize`. */
  envelope: JsonObject | undefined;
  readonly #transport: McpTransport;
  readonly #onNotification: (method: string, params: JsonObject) => void;
  readonly #onRefusal: (method: string) => void;
  readonly #pendingRequests = new InFlightMap<number, OnResponse>();
  readonly #cancelledIds = new Set<number>();
  #lastId = 0;

  /** `onRefusal` gets the method of each request from the server that is refused, such as sampling. */
  constructor(
    transport: McpTransport,
    onNotification: (method: string, params: JsonObject) => void,
    onRefusal: (method: string) => void,
  ) {
    this.#transport = transport;
    this.#onNotification = onNotification;
    this.#onRefusal = onRefusal;
  }

  get pendingCount(): number {
    return this.#pendingRequests.size;
  }

  /** `members` is the JSON of the parameters without its braces. The returned id is also the progress token. */
  sendRequest(method: string, members: string, onResponse: OnResponse, reportsProgress = false): number {
    const id = this.#lastId = getNextId(this.#lastId);
    const meta = reportsProgress ? { ...this.envelope, progressToken: id } : this.envelope;
    const params = meta ? `${members}${members && ","}"_meta":${JSON.stringify(meta)}` : members;
    this.#pendingRequests.set(id, onResponse);
    const json = `{"jsonrpc":"2.0","id":${id},"method":"${method}","params":{${params}}}`;
    this.#transport.sendMessage(json, { id, method });
    return id;
  }

  /** Rejects with an `RpcError`, and never settles if the server ends first. */
  requestResult(method: string, params: JsonObject = {}): Promise<JsonObject> {
    return new Promise((resolve, reject) =>
      this.sendRequest(
        method,
        JSON.stringify(params).slice(1, -1),
        (response) => response instanceof RpcError ? reject(response) : resolve(response),
      )
    );
  }

  sendNotification(method: string, params?: JsonObject): void {
    this.#transport.sendMessage(JSON.stringify({ jsonrpc: "2.0", method, params }));
  }

  failRequest(id: number, error: TransportError): void {
    const onResponse = this.#pendingRequests.get(id);
    this.#pendingRequests.delete(id);
    onResponse?.(error);
  }

  cancelRequest(requestId: number, reason: string): void {
    this.#pendingRequests.delete(requestId);
    if (this.#cancelledIds.add(requestId).size > MAX_CANCELLED_IDS) {
      this.#cancelledIds.delete(this.#cancelledIds.values().next().value!);
    }
    this.sendNotification("notifications/cancelled", { requestId, reason });
  }

  /** Returns whether `message` is the first response to a request, which may have been cancelled meanwhile. */
  handleMessage(message: JsonObject): boolean {
    const { id, method, params } = message;
    if (typeof method === "string") {
      if (id === undefined) this.#onNotification(method, isObject(params) ? params : {});
      else if (typeof id === "number" || typeof id === "string" && id.length <= MAX_ID_LENGTH) {
        this.#answerRequest(id, method);
      }
      return false;
    }
    const onResponse = this.#pendingRequests.get(id as number);
    if (!onResponse) return this.#cancelledIds.delete(id as number);
    this.#pendingRequests.delete(id as number);
    onResponse(parseResponse(message));
    return true;
  }

  /** Bulkhead declares no client capability, so a server gets no sampling, elicitation or roots. */
  #answerRequest(id: number | string, method: string): void {
    if (method === "ping") {
      return this.#transport.sendMessage(JSON.stringify({ jsonrpc: "2.0", id, result: {} }));
    }
    this.#onRefusal(method);
    const error = { code: METHOD_NOT_FOUND, message: "Bulkhead refuses this request from an MCP server." };
    this.#transport.sendMessage(JSON.stringify({ jsonrpc: "2.0", id, error }));
  }
}
