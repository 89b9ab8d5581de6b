/** CONNECT and Upgrade requests, after which a sandbox's connection carries something other than proxy requests. */
import { Buffer } from "node:buffer";
import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { type Duplex, pipeline } from "node:stream";
import { type SecureContext, TLSSocket } from "node:tls";
import { SCHEME_HEADER } from "../../protocol/connections.ts";
import { authorizeTarget, listConnections, parseDestination } from "./destination.ts";
import { copyRequestHeaders } from "./headers.ts";
import { reportProxyError } from "./request_handler.ts";
import { type ProxyContext, ProxyError } from "./types.ts";
import { startTls } from "../upstream/tls_socket.ts";

/** A connection whose further requests all go to `origin`. */
export interface BoundConnection {
  socket: Duplex;
  origin: URL;
}

const ESTABLISHED = "HTTP/1.1 200 Connection Established\r\n\r\n";

export function refuseTunnel(context: ProxyContext, socket: Duplex, error: unknown): void {
  const { status, body } = reportProxyError(context, error);
  const headers = `content-type: application/json\r\ncontent-length: ${Buffer.byteLength(body)}`;
  socket.end(
    `HTTP/1.1 ${status} Proxy Error\r\n${headers}\r\nconnection: close\r\n\r\n${body}`,
    () => socket.destroy(),
  );
}

function joinSockets(client: Duplex, server: Duplex): void {
  if (client.destroyed) return void server.destroy();
  pipeline(client, server, () => {});
  pipeline(server, client, () => client.destroy());
  client.on("close", () => server.destroy());
}

/**
 * Answers CONNECT. For a connection's origin, or with `SCHEME_HEADER`, the proxy goes on to read the requests, and
 * this returns their connection. For any other granted address it relays bytes, and TLS stays end to end.
 */
export async function acceptConnect(
  context: ProxyContext,
  { url: authority = "", headers }: IncomingMessage,
  socket: Socket,
  secureContext?: SecureContext,
): Promise<BoundConnection | undefined> {
  const scheme = headers[SCHEME_HEADER];
  if (!/^[^\s/\\?#@]+:\d+$/.test(authority) || scheme && scheme !== "http" && scheme !== "https") {
    throw new ProxyError(400, "The target of CONNECT must be host:port.");
  }
  const parseOrigin = (scheme: string) => parseDestination(`${scheme}://${authority}`).target;
  const hasConnection = (scheme: string) => listConnections(context, parseOrigin(scheme)).length > 0;
  if (scheme || hasConnection("http")) {
    const origin = parseOrigin(scheme || "http");
    authorizeTarget(context, origin);
    socket.write(ESTABLISHED);
    return { socket, origin };
  }
  const origin = parseOrigin("https");
  if (secureContext && hasConnection("https")) {
    socket.write(ESTABLISHED);
    return {
      socket: startTls(
        socket,
        (carrier) => new TLSSocket(carrier, { isServer: true, secureContext, ALPNProtocols: ["http/1.1"] }),
      ),
      origin,
    };
  }
  assertNoConnection(context, origin);
  const server = await context.upstream.openTunnel(origin);
  socket.write(ESTABLISHED);
  joinSockets(socket, server);
}

/** Throws unless only a `net` grant allows `target`. */
function assertNoConnection(context: ProxyContext, target: URL): void {
  if (authorizeTarget(context, target).length === 0) return;
  throw new ProxyError(
    403,
    `${target.origin} is the origin of a connection, so it takes HTTP requests only: ` +
      "the proxy cannot check a WebSocket or a tunnel for the credential.",
  );
}

/** Relays a WebSocket to a host that gets no credential. */
export async function acceptUpgrade(
  context: ProxyContext,
  request: IncomingMessage,
  socket: Socket,
  boundOrigin?: URL,
): Promise<void> {
  const { target, path } = parseDestination(request.url!, boundOrigin);
  assertNoConnection(context, target);
  const headers = { ...copyRequestHeaders(request), connection: "Upgrade", upgrade: request.headers.upgrade };
  const outgoing = context.upstream.createRequest({ target, path, method: request.method!, headers });
  socket.on("close", () => outgoing.destroy());
  outgoing.on("error", () => {}).on("response", ({ statusCode }) => {
    outgoing.destroy(new Error(`the server answered the upgrade with status ${statusCode}`));
  });
  const [{ rawHeaders }, server, head] = await once(outgoing.end(), "upgrade") as [
    IncomingMessage,
    Socket,
    Buffer,
  ];
  const lines = rawHeaders.map((text, index) => index % 2 === 0 ? `${text}: ` : `${text}\r\n`);
  socket.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join("")}\r\n`, "latin1");
  socket.write(head);
  joinSockets(socket, server.setTimeout(0));
}
