/** A remote server over Streamable HTTP or the older SSE transport. It loads the client library: import it on first use. */
import {
  type JSONRPCMessage,
  SdkHttpError,
  SSEClientTransport,
  SseError,
  StreamableHTTPClientTransport,
} from "@modelcontextprotocol/client";
import { waitForDelay } from "../../../../../lib/async/clock.ts";
import { formatErrorWithCause } from "../../../../../lib/errors.ts";
import { isObject, type JsonObject } from "../../../../../lib/json/parse.ts";
import { quoteValue } from "../../../../../lib/text/escape.ts";
import type { RemoteServer } from "../../../../../protocol/mcp_server.ts";
import type { RuntimeOptions } from "../../../plugin_runtime.ts";
import { TransportError } from "../session.ts";
import { createAuthorizedFetch } from "./authorized_fetch.ts";
import { boundResponse } from "./bounded_response.ts";
import { createEgressFetch, type RemoteFetch } from "./egress_fetch.ts";
import type { RemoteEnvironment } from "./http_transport.ts";
import { retryNotificationStream } from "./notification_stream.ts";

/** With these statuses for `initialize`, the specification says to try the older transport. */
const FALLBACK_STATUSES = [400, 404, 405];
/** The bounds of the delay that a server may ask for before an event stream is opened again. */
const MIN_RECONNECT_MS = 100;
const MAX_RECONNECT_MS = 60_000;
const TERMINATION_TIMEOUT_MS = 1000;
const MAX_QUOTED_LENGTH = 300;

export interface SendOptions {
  headers?: Record<string, string>;
  requestSignal?: AbortSignal;
  onRequestStreamEnd?(): void;
}

interface ClientListener {
  onMessage(message: JsonObject): void;
  /** The connection is unusable, for `reason`. */
  onFailure(reason: string): void;
}

export type HttpClient = Awaited<ReturnType<typeof createHttpClient>>;

function parseErrorResponse(text: unknown): JsonObject | undefined {
  try {
    const { jsonrpc, error } = JSON.parse(String(text));
    return jsonrpc === "2.0" && isObject(error) ? error : undefined;
  } catch {
    return undefined;
  }
}

export async function createHttpClient(
  { spec, userId }: RuntimeOptions,
  { egress: egressApi, authorization, clock }: RemoteEnvironment,
  listener: ClientListener,
) {
  const server = spec.mcpServer as RemoteServer;
  const url = new URL(server.url);
  const egress = createEgressFetch(await egressApi.getGatewaySocket(), spec.name, userId);
  const authorizedFetch = createAuthorizedFetch(egress.fetch, server, userId, authorization);
  const fetch: RemoteFetch = async (target, init) =>
    boundResponse(await authorizedFetch(target, init), clock, ({ message }) => listener.onFailure(message));
  const onmessage = (message: JSONRPCMessage) => listener.onMessage(message as JsonObject);

  const streamable = new StreamableHTTPClientTransport(url, {
    fetch: retryNotificationStream(
      fetch,
      clock,
      () => listener.onMessage({ jsonrpc: "2.0", method: "notifications/tools/list_changed" }),
    ),
    reconnectionScheduler: (reconnect, delayMs) =>
      clock.setTimeout(reconnect, Math.min(Math.max(delayMs, MIN_RECONNECT_MS), MAX_RECONNECT_MS)).cancel,
  });
  streamable.onmessage = onmessage;
  await streamable.start();
  let legacy: SSEClientTransport | undefined;

  /** Resolves to whether the server has the older transport. */
  async function openEventStream(): Promise<boolean> {
    // The library reports a failed `fetch` only by its message.
    let failure: TransportError | undefined;
    const transport = legacy = new SSEClientTransport(url, {
      fetch: (target, init) =>
        fetch(target, init).catch((error) => {
          if (error instanceof TransportError) failure = error;
          throw error;
        }),
    });
    transport.onmessage = onmessage;
    try {
      await transport.start();
    } catch {
      legacy = undefined;
      await transport.close();
      if (failure) throw failure;
      return false;
    }
    // The session ends with its stream, so the library must not open another.
    transport.onerror = (error) =>
      error instanceof SseError && listener.onFailure("it closed its event stream");
    return true;
  }

  /** Rejects with a `TransportError`, or resolves after passing on a JSON-RPC error that came with an HTTP error. */
  function handleHttpError({ id }: JsonObject, { status, data: { text } }: SdkHttpError): void {
    const error = parseErrorResponse(text);
    const body = typeof text === "string" ? text.slice(0, MAX_QUOTED_LENGTH) : "";
    // Many servers answer 400 for an unknown session, where the specification has 404.
    const isSessionExpired = streamable.sessionId !== undefined &&
      (status === 404 || status === 400 && /session/i.test(body));
    if (error && !isSessionExpired && status !== 401) {
      return listener.onMessage({ jsonrpc: "2.0", id, error });
    }
    const message = `it answered HTTP ${status}${body && `: ${quoteValue(body)}`}`;
    throw new TransportError({ kind: "failed" }, message, isSessionExpired);
  }

  async function sendMessage(message: JsonObject, options: SendOptions = {}): Promise<void> {
    try {
      await (legacy
        ? legacy.send(message as JSONRPCMessage)
        : streamable.send(message as JSONRPCMessage, options));
    } catch (error) {
      if (error instanceof TransportError) throw error;
      if (!(error instanceof SdkHttpError)) {
        throw new TransportError({ kind: "failed" }, formatErrorWithCause(error));
      }
      const mayBeLegacy = !legacy && message.method === "initialize" &&
        FALLBACK_STATUSES.includes(error.status) &&
        !parseErrorResponse(error.data.text);
      if (mayBeLegacy && await openEventStream()) return await sendMessage(message);
      handleHttpError(message, error);
    }
  }

  return {
    sendMessage,
    setRevision: (revision: string) => (legacy ?? streamable).setProtocolVersion(revision),
    /** Tells the server that the session has ended, and then aborts every request. */
    async close(): Promise<void> {
      await Promise.race([
        streamable.terminateSession().catch(() => {}),
        waitForDelay(clock, TERMINATION_TIMEOUT_MS),
      ]);
      await Promise.all([streamable.close(), legacy?.close()]);
      egress[Symbol.dispose]();
    },
  };
}
