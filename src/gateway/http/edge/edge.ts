/**
 * Applies the Host check, path prefix, CORS and authentication before routing. This is the gateway's hot path: with a
 * cached credential it parses no URL and is synchronous.
 */
import type { Hono } from "hono";
import { getPath } from "hono/utils/url";
import { isLoopback } from "../../../lib/loopback.ts";
import type { GatewayConfig } from "../../../protocol/deployment.ts";
import { truncateCodePoints } from "../../../lib/text/length.ts";
import type { Log } from "../../../lib/log/log.ts";
import type { Authenticator } from "../../accounts/authenticator.ts";
import { formatChallenge, isMcpPath, parseMcpPath } from "../../oauth/resource.ts";
import type { ApiEnv, Caller, OpenEnv } from "../env.ts";
import { createErrorResponse } from "../responses.ts";
import { createClientAddressResolver } from "./client_address.ts";
import { type Handler, withCors } from "./cors.ts";
import { getPathPrefix, hasKnownOrigin, isKnownHost } from "./site.ts";

/** Options for both Hono apps, so that they route on the same path that the edge checked. */
export const ROUTING = {
  getPath: (_request: Request, options?: { env?: OpenEnv["Bindings"] }) => options!.env!.path,
};

interface EdgeOptions {
  config: GatewayConfig;
  log: Log;
  auth: Authenticator;
  open: Hono<OpenEnv>;
  api: Hono<ApiEnv>;
  toErrorResponse(error: unknown, requestId: string): Response;
}

type Bindings = OpenEnv["Bindings"] & { caller: Caller | undefined };

/** Orchestrators and scrapers request these under unconfigured host names. They disclose no private data. */
const PROBE_PATHS = ["/healthz", "/readyz", "/metrics"];
const UNKNOWN_HOST = "This server does not answer to that host name. Set server.public_url in config.yaml.";
const UNKNOWN_ORIGIN =
  "Requests from that origin are not allowed. Set server.public_url or server.cors_origins in config.yaml.";

/** Call after all routes are registered: a later route of `open` under `/api/` would answer 401. */
export function createEdge({ config, log, auth, open, api, toErrorResponse }: EdgeOptions): Handler {
  const { server } = config;
  const prefix = getPath(new Request(`http://localhost${getPathPrefix(server)}/`));
  const getClientAddress = createClientAddressResolver(server.trustedProxies);
  const idPrefix = `${crypto.randomUUID().slice(0, 8)}-`;
  // Compared literally, so no pattern in `open` can exempt a path under `/api/` from authentication.
  const openPaths = new Set(open.routes.map(({ path }) => path));
  let requestCount = 0;
  /** Caches the scheme and authority of the last URL that passed the Host check. */
  let knownBase = "http://localhost/";

  /** A proxy may or may not have stripped the prefix. */
  function getRoutePath(request: Request): string {
    const path = getPath(request);
    if (prefix === "/") return path;
    return `${path}/`.startsWith(prefix) ? path.slice(prefix.length - 1) || "/" : path;
  }

  function passesHostCheck(url: string, path: string): boolean {
    if (url.startsWith(knownBase) || config.terminal) return true;
    const [scheme, , authority = ""] = url.split("/", 3);
    if (!isKnownHost(server, authority)) return PROBE_PATHS.includes(path) && !isLoopback(server.host);
    knownBase = `${scheme}//${authority}/`;
    return true;
  }

  function dispatchAuthenticated(request: Request, env: Bindings, caller: Caller | undefined) {
    const grantedAgent = caller?.grant?.agent;
    if (!caller || grantedAgent && grantedAgent !== parseMcpPath(env.path)) {
      const challenge = isMcpPath(env.path) ? formatChallenge(server, request, env.path) : "Bearer";
      return createErrorResponse(401, "Authentication required.", { "www-authenticate": challenge });
    }
    env.caller = caller;
    return api.fetch(request, env as ApiEnv["Bindings"]);
  }

  function dispatchRequest(request: Request, env: Bindings): Response | Promise<Response> {
    const { path } = env;
    if (!passesHostCheck(request.url, path)) return createErrorResponse(403, UNKNOWN_HOST);
    const isMcp = isMcpPath(path);
    if (!isMcp && !path.startsWith("/api/")) return open.fetch(request, env);
    const isOpen = openPaths.has(path);
    // No CSRF token guards these routes.
    if ((isMcp || isOpen) && !hasKnownOrigin(server, request)) {
      return createErrorResponse(403, UNKNOWN_ORIGIN);
    }
    if (isOpen) return open.fetch(request, env);
    const caller = auth.authenticate(request, isMcp ? "token" : "token_or_cookie");
    if (caller instanceof Promise) {
      return caller.then((resolved) => dispatchAuthenticated(request, env, resolved));
    }
    return dispatchAuthenticated(request, env, caller);
  }

  function logIfRefused(request: Request, env: Bindings, response: Response): Response {
    if (response.status < 400 || config.terminal) return response;
    response.headers.set("x-request-id", env.requestId);
    log.info("request refused", {
      request_id: env.requestId,
      status: response.status,
      method: request.method,
      // Outside the API a path may hold an asset ticket.
      path: truncateCodePoints(
        env.path.startsWith("/api/") ? env.path : env.path.split("/", 2).join("/"),
        200,
      ),
      user_id: env.caller?.principal.userId,
      client: getClientAddress(request, env.info),
    });
    return response;
  }

  return withCors(server.corsOrigins, (request, info) => {
    const env: Bindings = {
      requestId: idPrefix + ++requestCount,
      path: getRoutePath(request),
      info,
      caller: undefined,
    };
    const onResponse = (response: Response) => logIfRefused(request, env, response);
    const onError = (error: unknown) => onResponse(toErrorResponse(error, env.requestId));
    try {
      const response = dispatchRequest(request, env);
      return response instanceof Promise ? response.then(onResponse, onError) : onResponse(response);
    } catch (error) {
      return onError(error);
    }
  });
}
