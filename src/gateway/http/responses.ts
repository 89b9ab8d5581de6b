/** Thrown by a route to answer `{"detail": message}`. */
export class HttpError extends Error {
  constructor(readonly status: number, detail: string, readonly headers?: Record<string, string>) {
    super(detail);
  }
}

/** For a request whose credential became invalid after the edge had accepted it. */
export const createUnauthorizedError = () =>
  new HttpError(401, "Authentication required.", { "www-authenticate": "Bearer" });

/** API responses are private to their caller. */
export const JSON_HEADERS = {
  "content-type": "application/json",
  "cache-control": "private, no-store",
  "x-content-type-options": "nosniff",
};
const CALL_RESULT = { headers: { "content-type": "application/json" } };

export function createJsonResponse(value: unknown, status = 200, headers?: Record<string, string>): Response {
  return new Response(JSON.stringify(value), { status, headers: { ...JSON_HEADERS, ...headers } });
}

/**
 * Responds to an authenticated POST with serialized JSON. No cache stores a POST response, and no page can load it as
 * a document or script, so it needs only `content-type`. Deno has a fast path for one header.
 */
export function createCallResultResponse(text: string): Response {
  return new Response(text, CALL_RESULT);
}

export function createErrorResponse(
  status: number,
  detail: string,
  headers?: Record<string, string>,
): Response {
  return createJsonResponse(
    { detail },
    status,
    status === 503 ? { "retry-after": "1", ...headers } : headers,
  );
}
