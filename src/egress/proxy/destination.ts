/** Where a sandbox's request goes, and whether it may. The `Host` header is never read. */
import { getUrlPort, matchesAddress } from "../../protocol/addresses.ts";
import type { ConnectionConfig } from "../../protocol/connections.ts";
import { type ProxyContext, ProxyError } from "./types.ts";

export interface Destination {
  target: URL;
  /** With the query. */
  path: string;
}

/** `requestTarget` is a path on a connection that CONNECT has bound to `boundOrigin`, and otherwise a URL. */
export function parseDestination(requestTarget: string, boundOrigin?: URL): Destination {
  if (boundOrigin) {
    if (requestTarget.startsWith("/")) return { target: boundOrigin, path: requestTarget };
    throw new ProxyError(400, "After CONNECT, the target of a request must be a path.");
  }
  const target = URL.parse(requestTarget);
  if (target?.protocol !== "https:" && target?.protocol !== "http:") {
    throw new ProxyError(400, "The target of a request to the proxy must be an http or https URL.");
  }
  return { target, path: target.pathname + target.search };
}

/** The granted connections that have the origin of `target`. */
export function listConnections({ grant, getConnection }: ProxyContext, { origin }: URL): ConnectionConfig[] {
  return grant.connections.map(getConnection)
    .filter((connection): connection is ConnectionConfig => connection?.origins.includes(origin) === true);
}

/** Returns the connections for `target`: none if only a `net` grant allows it. Throws if nothing does. */
export function authorizeTarget(context: ProxyContext, target: URL): ConnectionConfig[] {
  const connections = listConnections(context, target);
  if (connections.length > 0) return connections;
  const address = { host: target.hostname.replace(/\.$/, ""), port: getUrlPort(target) };
  if (context.grant.net.some((grant) => matchesAddress(grant, address))) return [];
  throw new ProxyError(
    403,
    `${target.origin} is not an origin of a granted connection, and is not in permissions.net.`,
  );
}
