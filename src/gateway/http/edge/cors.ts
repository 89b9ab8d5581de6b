export type Handler = (request: Request, info: Deno.ServeHandlerInfo) => Response | Promise<Response>;

const EXPOSED_HEADERS = "retry-after, x-request-id, www-authenticate, mcp-session-id";

function createPreflightResponse(request: Request): Response {
  return new Response(null, {
    status: 204,
    headers: {
      "access-control-allow-methods": "GET, POST, PATCH, DELETE",
      "access-control-allow-headers": request.headers.get("access-control-request-headers") ?? "",
      "access-control-max-age": "600",
    },
  });
}

/** Allows credentialed requests from exactly these `origins`. Returns `handle` itself if there are none. */
export function withCors(origins: string[], handle: Handler): Handler {
  if (origins.length === 0) return handle;
  return async (request, info) => {
    const origin = request.headers.get("origin");
    const isAllowed = origin !== null && origins.includes(origin);
    const isPreflight = isAllowed && request.method === "OPTIONS";
    const response = isPreflight ? createPreflightResponse(request) : await handle(request, info);
    // Set on every response, so that a cache never serves one origin's response to another.
    response.headers.append("vary", "Origin");
    if (isAllowed) {
      response.headers.set("access-control-allow-origin", origin);
      response.headers.set("access-control-allow-credentials", "true");
      response.headers.set("access-control-expose-headers", EXPOSED_HEADERS);
    }
    return response;
  };
}
