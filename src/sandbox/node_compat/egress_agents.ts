/**
 * Sends `node:http` and `node:https` through the sandbox's egress socket, as `HTTPS_PROXY` does for `fetch`. It is not
 * a barrier: the kernel rules give such a sandbox no other way out, and only the proxy has a credential.
 * @module
 */
import type { Duplex } from "node:stream";
import { SCHEME_HEADER } from "../../protocol/connections.ts";
import { routeSocketsThroughEgress } from "./egress_sockets.ts";

/** Replaces `createConnection` on the prototypes, so that a library's own agent is covered too. */
export function routeAgentsThroughEgress(socketPath: string): void {
  const http = process.getBuiltinModule("node:http");
  const https = process.getBuiltinModule("node:https");
  const net = process.getBuiltinModule("node:net");

  /** The connection carries plain requests. The proxy does the TLS. */
  async function connectToOrigin(scheme: string, host: string, port: number): Promise<Duplex> {
    const authority = `${net.isIPv6(host) ? `[${host}]` : host}:${port}`;
    const request = http.request({
      method: "CONNECT",
      path: authority,
      headers: { host: authority, [SCHEME_HEADER]: scheme },
      createConnection: () => net.connect(socketPath),
    });
    const [{ statusCode }, socket, head] = await process.getBuiltinModule("node:events")
      .once(request.end(), "connect");
    if (statusCode === 200) return socket;
    const { detail } = JSON.parse(await new Blob([head, ...await socket.toArray()]).text());
    // The wording of Deno's own error, which `fetch` throws for the same address.
    throw statusCode === 403
      ? new Deno.errors.NotCapable(`Requires net access to "${authority}": ${detail}`)
      : new Error(detail);
  }

  routeSocketsThroughEgress(connectToOrigin);
  for (const [scheme, { Agent }] of [["http", http], ["https", https]] as const) {
    Agent.prototype.createConnection = ({ host, port }, callback) => {
      connectToOrigin(scheme, host!, Number(port))
        .then((socket) => callback!(null, socket), (error) => callback!(error, undefined as never));
      // Node documents the callback as the alternative to a result, which its types still require.
      return undefined as never;
    };
  }
}
