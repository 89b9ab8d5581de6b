/** The gateway has no network access to a remote server. Its requests go through the egress process. */
import { addAbortListener, once } from "node:events";
import { Agent, request as createRequest } from "node:http";
import { toWebResponse } from "../../../../../lib/node_response.ts";
import type { GatewaySocket } from "../../../../../protocol/ipc/egress.ts";
import { REMOTE_GRANT_HEADER } from "../../../../../protocol/mcp_server.ts";

export type RemoteFetch = (url: string | URL, init?: RequestInit) => Promise<Response>;

/** `fetch` follows no redirect, and a request's body must be a string. Disposing of it aborts every request. */
export function createEgressFetch(
  { path: socketPath, secret }: GatewaySocket,
  serverName: string,
  userId: string | undefined,
) {
  const agent = new Agent({ keepAlive: true });
  const grant = [secret, serverName, userId ?? ""].join(" ").trim();
  const fetch: RemoteFetch = async (url, { method = "GET", headers, body, signal } = {}) => {
    const request = createRequest({
      agent,
      socketPath,
      method,
      path: new URL(url).href,
      headers: {
        "user-agent": "Bulkhead",
        ...Object.fromEntries(new Headers(headers)),
        [REMOTE_GRANT_HEADER]: grant,
      },
    });
    // With the `signal` option, an abort just after a response's last chunk is an uncaught error of the idle socket.
    const abortListener = signal && addAbortListener(signal, () => request.destroy());
    request.on("close", () => abortListener?.[Symbol.dispose]());
    // A later error also fails the response's body, which is where the caller sees it.
    request.on("error", () => {}).end(body ?? undefined);
    const [message] = await once(request, "response");
    return toWebResponse(message);
  };
  return { fetch, [Symbol.dispose]: () => agent.destroy() };
}
