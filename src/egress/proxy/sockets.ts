/** The proxy's listeners: one Unix socket for each sandbox, which alone identifies its plugin and user. */
import type { Buffer } from "node:buffer";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { createSecureContext } from "node:tls";
import { createRateLimitedLog } from "../../lib/log/rate_limit.ts";
import { KIB } from "../../lib/units.ts";
import type { EgressGrant } from "../../protocol/ipc/egress.ts";
import { createUpstream } from "../upstream/upstream.ts";
import { createRequestHandler } from "./request_handler.ts";
import { acceptConnect, acceptUpgrade, refuseTunnel } from "./tunnels.ts";
import { type ProxyContext, ProxyError, type ProxyServices } from "./types.ts";

export interface ProxySockets {
  openSocket(path: string, grant: EgressGrant): Promise<void>;
  closeSocket(path: string): void;
}

/** For one sandbox, so that it cannot exhaust the descriptors or the memory of this process. */
const MAX_OPEN_REQUESTS = 512;
const MAX_CONNECTIONS = 2 * MAX_OPEN_REQUESTS;
const LOG_LINES_PER_SECOND = 5;
/** An upload or an idle connection may last as long as its sandbox does. */
const SERVER_OPTIONS = { requestTimeout: 0, keepAliveTimeout: 0, maxHeaderSize: 64 * KIB };

/** `sockets` receives every open connection. */
function createProxyServer(context: ProxyContext, sockets: Set<Duplex>): Server {
  const { certificate } = context.grant;
  const secureContext = certificate && createSecureContext(certificate);
  const boundOrigins = new WeakMap<Duplex, URL>();
  const queuedSockets = new WeakSet<Duplex>();
  const handleRequest = createRequestHandler(context);
  let openRequestCount = 0;

  function admitRequest(request: IncomingMessage, response: ServerResponse): void {
    if (openRequestCount >= MAX_OPEN_REQUESTS) {
      const detail = `A sandbox may have at most ${MAX_OPEN_REQUESTS} open requests.`;
      return void response.writeHead(429, { "content-type": "application/json" }).end(
        JSON.stringify({ detail }),
      );
    }
    openRequestCount++;
    response.on("close", () => openRequestCount--);
    handleRequest(request, response, boundOrigins.get(request.socket));
  }

  const server = createServer(SERVER_OPTIONS, (request, response) => {
    if (response.socket) return admitRequest(request, response);
    // A response that is queued behind another never closes if its connection does, so its request waits too. One can
    // arrive just before the previous response is complete. More than one is pipelining, which has no bound.
    const { socket } = request;
    if (queuedSockets.has(socket)) return void socket.destroy();
    queuedSockets.add(socket);
    response.once("socket", () => {
      queuedSockets.delete(socket);
      admitRequest(request, response);
    });
  });
  server.maxConnections = MAX_CONNECTIONS;
  server.on("connection", (socket) => {
    sockets.add(socket);
    socket.on("close", () => sockets.delete(socket)).on("error", () => socket.destroy());
  });

  const createTunnelListener =
    (accept: (request: IncomingMessage, socket: Socket) => Promise<void>) =>
    (request: IncomingMessage, socket: Socket, head: Buffer) => {
      if (head.length > 0) socket.unshift(head);
      accept(request, socket).catch((error) => refuseTunnel(context, socket, error));
    };
  server.on(
    "connect",
    createTunnelListener(async (request, socket) => {
      if (boundOrigins.has(socket)) throw new ProxyError(400, "CONNECT cannot be nested.");
      const bound = await acceptConnect(context, request, socket, secureContext);
      if (!bound) return;
      boundOrigins.set(bound.socket, bound.origin);
      server.emit("connection", bound.socket);
    }),
  );
  return server.on(
    "upgrade",
    createTunnelListener((request, socket) =>
      acceptUpgrade(context, request, socket, boundOrigins.get(socket))
    ),
  );
}

export function createProxySockets(services: ProxyServices): ProxySockets {
  /** By path. */
  const listeners = new Map<string, DisposableStack>();
  return {
    async openSocket(path, grant) {
      const resources = new DisposableStack();
      listeners.set(path, resources);
      const upstream = resources.use(createUpstream(services.selectProxy));
      const log = createRateLimitedLog(services.log, grant.plugin, LOG_LINES_PER_SECOND);
      const sockets = new Set<Duplex>();
      const server = createProxyServer({ ...services, grant, upstream, log }, sockets);
      resources.defer(() => {
        server.close();
        for (const socket of sockets) socket.destroy();
      });
      // A process that was killed has left its socket.
      rmSync(path, { force: true, recursive: true });
      await once(server.listen(path), "listening");
    },
    closeSocket(path) {
      listeners.get(path)?.dispose();
      listeners.delete(path);
    },
  };
}
