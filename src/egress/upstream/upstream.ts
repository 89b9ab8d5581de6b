/**
 * The outgoing connections of the egress process, direct or through the operator's proxy. It uses `node:http`, because
 * `fetch` adds headers, drops the length of a streamed body, and cannot connect to a given address.
 * @module
 */
import { once } from "node:events";
import http from "node:http";
import { connect, isIP, type Socket } from "node:net";
import tls from "node:tls";
import { isLoopbackHttpUrl } from "../../lib/loopback.ts";
import { getBareHostname, getUrlPort } from "../../protocol/addresses.ts";
import type { SelectProxy } from "./proxy_settings.ts";
import { startTls } from "./tls_socket.ts";

export interface UpstreamRequest {
  /** Only its origin is used. */
  target: URL;
  method: string;
  /** With the query, as it is sent. */
  path: string;
  headers: http.OutgoingHttpHeaders;
  /** The IP address to connect to, in place of resolving the host. That connection is not reused. */
  address?: string;
  signal?: AbortSignal;
}

export interface Upstream extends Disposable {
  /** The caller writes the body and ends the request. */
  createRequest(request: UpstreamRequest): http.ClientRequest;
  /** Opens a TCP connection to the host and port of `target`. */
  openTunnel(target: URL): Promise<Socket>;
}

const CONNECT_TIMEOUT_MS = 30_000;
/** Below the 5 s after which many servers close an idle connection. It applies only to idle connections. */
const AGENT_OPTIONS = { keepAlive: true, timeout: 4000 };

const formatHost = (hostname: string) => hostname.includes(":") ? `[${hostname}]` : hostname;

function getProxyHeaders({ username, password }: URL): http.OutgoingHttpHeaders {
  if (!username && !password) return {};
  const userInfo = new TextEncoder().encode(decodeURIComponent(`${username}:${password}`));
  return { "proxy-authorization": `Basic ${userInfo.toBase64()}` };
}

/** Resolves to the arguments of `event`. Destroys `source` on an error or after `CONNECT_TIMEOUT_MS`. */
function waitForEvent(source: Socket | http.ClientRequest, event: string) {
  return once(source, event, { signal: AbortSignal.timeout(CONNECT_TIMEOUT_MS) }).catch((error) => {
    source.destroy();
    throw error.name === "AbortError" ? new Error(`no connection after ${CONNECT_TIMEOUT_MS} ms`) : error;
  });
}

const waitForConnection = (socket: Socket, event: string) => waitForEvent(socket, event).then(() => socket);

/** Starts TLS on `connection` if `server` is an https URL, and verifies its certificate. */
async function secureConnection(connection: Socket, server: URL): Promise<Socket> {
  if (server.protocol === "http:") return connection;
  const host = getBareHostname(server);
  const servername = isIP(host) ? undefined : host;
  return await waitForConnection(
    startTls(connection, (socket) => tls.connect({ socket, host, servername })),
    "secureConnect",
  );
}

function connectDirectly(server: URL, address = getBareHostname(server)): Promise<Socket> {
  return waitForConnection(connect({ host: address, port: getUrlPort(server), noDelay: true }), "connect");
}

const connectToProxy = async (proxy: URL) => await secureConnection(await connectDirectly(proxy), proxy);

async function requestTunnel(proxy: URL, authority: string): Promise<Socket> {
  const connection = await connectToProxy(proxy);
  const headers = { host: authority, ...getProxyHeaders(proxy) };
  const request = http.request({
    method: "CONNECT",
    path: authority,
    headers,
    createConnection: () => connection,
  });
  const [{ statusCode }, socket, head] = await waitForEvent(request.on("error", () => {}).end(), "connect");
  if (head.length > 0) socket.unshift(head);
  if (statusCode >= 200 && statusCode < 300) return socket;
  socket.destroy();
  throw new Error(`the proxy ${proxy.host} answered CONNECT with status ${statusCode}`);
}

/** `openConnection` does any TLS itself, so `http.Agent` serves both schemes. */
function createAgent(
  options: http.AgentOptions,
  openConnection: (authority: string) => Promise<Socket>,
): http.Agent {
  const agent = new http.Agent(options);
  agent.createConnection = ({ host, port }, callback) => {
    openConnection(`${formatHost(host!)}:${port}`)
      .then((socket) => callback!(null, socket), (error) => callback!(error, undefined as never));
    // Node documents the callback as the alternative to a result, which its types still require.
    return undefined as never;
  };
  return agent;
}

export function createUpstream(selectProxy: SelectProxy): Upstream {
  /** Plain HTTP to loopback can carry a credential, which the operator's proxy could read. */
  const findProxy = (target: URL) => isLoopbackHttpUrl(target) ? undefined : selectProxy(target);

  async function openTunnel(target: URL, address = getBareHostname(target)): Promise<Socket> {
    const proxy = findProxy(target);
    return await (proxy
      ? requestTunnel(proxy, `${formatHost(address)}:${getUrlPort(target)}`)
      : connectDirectly(target, address));
  }

  const openConnection = async (target: URL, address?: string) =>
    await secureConnection(await openTunnel(target, address), target);
  /** By scheme, and for the operator's proxy. Each keeps its connections by host and port. */
  const agents = new Map<string, http.Agent>();

  function getAgent({ protocol }: URL, proxy?: URL): http.Agent {
    return agents.getOrInsertComputed(
      proxy?.href ?? protocol,
      () =>
        createAgent(
          AGENT_OPTIONS,
          (authority) => proxy ? connectToProxy(proxy) : openConnection(new URL(`${protocol}//${authority}`)),
        ),
    );
  }

  return {
    openTunnel: (target) => openTunnel(target),
    createRequest({ target, method, path, headers, address, signal }) {
      // Plain HTTP is forwarded and not tunnelled, since proxies commonly allow CONNECT only to port 443.
      const proxy = target.protocol === "http:" && !address ? findProxy(target) : undefined;
      return http.request({
        agent: address ? createAgent({}, () => openConnection(target, address)) : getAgent(target, proxy),
        host: getBareHostname(proxy ?? target),
        port: getUrlPort(proxy ?? target),
        method,
        path: proxy ? target.origin + path : path,
        headers: { ...headers, host: target.host, ...proxy && getProxyHeaders(proxy) },
        signal,
      });
    },
    [Symbol.dispose]: () => agents.forEach((agent) => agent.destroy()),
  };
}
