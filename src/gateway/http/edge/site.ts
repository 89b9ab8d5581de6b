/** The server's public address, and the allowed values of the Host and Origin headers. */
import { isIP } from "node:net";
import { isLoopback } from "../../../lib/loopback.ts";
import type { ServerConfig } from "../../../protocol/deployment.ts";

/** Without a trailing slash. It is also the OAuth issuer. The request must have passed `isKnownHost`. */
export function getBaseUrl({ publicUrl }: ServerConfig, request: Request): string {
  return publicUrl ?? new URL(request.url).origin;
}

/** The path of `public_url`: empty, or like `/bulkhead`. */
export function getPathPrefix({ publicUrl }: ServerConfig): string {
  return publicUrl ? new URL(publicUrl).pathname.replace(/\/$/, "") : "";
}

/**
 * Prevents DNS rebinding, which needs a public name under the attacker's control. IP addresses, `localhost` and
 * configured names are accepted. A server that listens beyond loopback also accepts names without a dot, which
 * containers use for each other.
 */
export function isKnownHost(server: ServerConfig, authority: string): boolean {
  const name = /^(\[[\da-f:.]+\]|[\w.-]+?)\.?(?::\d+)?$/.exec(authority.toLowerCase())?.[1];
  if (name === undefined || !URL.canParse(`http://${authority}`)) return false;
  return name.startsWith("[") || isIP(name) !== 0 || isLoopback(name) ||
    name === server.host.toLowerCase() ||
    (server.publicUrl !== undefined && name === new URL(server.publicUrl).hostname) ||
    (!name.includes(".") && !isLoopback(server.host));
}

/** Whether the Origin header is absent or allowed. The request must have passed `isKnownHost`. */
export function hasKnownOrigin(server: ServerConfig, request: Request): boolean {
  const origin = request.headers.get("origin");
  if (origin === null || server.corsOrigins.includes(origin)) return true;
  const requestUrl = new URL(request.url);
  const published = server.publicUrl === undefined ? undefined : new URL(server.publicUrl);
  // Behind a TLS-terminating proxy the request URL is `http:`, which must not make an `http:` origin acceptable.
  return origin === published?.origin ||
    (origin === requestUrl.origin && requestUrl.host !== published?.host);
}
