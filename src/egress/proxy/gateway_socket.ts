/**
 * The gateway's requests to remote MCP servers. They pass through the same handler as a sandbox's, so the gateway
 * sees only placeholders. One socket serves all, because a process's permission to connect is fixed at its start.
 */
import { hash } from "node:crypto";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { createServer, type IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { createRateLimitedLog } from "../../lib/log/rate_limit.ts";
import type { EgressGrant, GatewaySocket } from "../../protocol/ipc/egress.ts";
import { REMOTE_GRANT_HEADER } from "../../protocol/mcp_server.ts";
import { createUpstream } from "../upstream/upstream.ts";
import { createRequestHandler, type RequestHandler } from "./request_handler.ts";
import type { ProxyServices } from "./types.ts";

const LOG_LINES_PER_SECOND = 5;

/** The first request of a connection binds it to a server and a user. `findGrant` follows reloads. */
export async function listenForGateway(
  { path, secret }: GatewaySocket,
  services: ProxyServices,
  findGrant: (serverName: string) => EgressGrant | undefined,
): Promise<void> {
  const handlers = new WeakMap<Socket, RequestHandler | undefined>();
  const log = createRateLimitedLog(services.log, "remote MCP servers", LOG_LINES_PER_SECOND);

  function createHandler({ headers, socket }: IncomingMessage): RequestHandler | undefined {
    const [sentSecret = "", serverName = "", userId] = String(headers[REMOTE_GRANT_HEADER]).split(" ");
    // Comparing hashes takes a time that says nothing about the secret.
    const grant = hash("sha256", sentSecret) === hash("sha256", secret) && findGrant(serverName);
    if (!grant) return;
    const upstream = createUpstream(services.selectProxy);
    socket.on("close", () => upstream[Symbol.dispose]());
    return createRequestHandler({ ...services, grant: { ...grant, userId }, upstream, log });
  }

  const server = createServer({ requestTimeout: 0, keepAliveTimeout: 0 }, (request, response) => {
    const handleRequest = handlers.getOrInsertComputed(request.socket, () => createHandler(request));
    if (!handleRequest) return void response.destroy();
    delete request.headers[REMOTE_GRANT_HEADER];
    handleRequest(request, response);
  });
  // A process that was killed has left its socket.
  rmSync(path, { force: true, recursive: true });
  await once(server.listen(path), "listening");
}
