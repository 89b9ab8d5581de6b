/** The page's client for the HTTP API. */
import { postFile, type UploadOptions } from "./post_file.ts";

/** `status` is 0 when there was no response. A proxy's error page has no `detail`. */
export class GatewayError extends Error {
  constructor(
    readonly status: number,
    readonly detail?: string,
    readonly body?: { connection?: string; code?: string; value?: number; resets_at?: string },
  ) {
    super(detail ?? (status ? `HTTP ${status}` : "The server could not be reached."));
  }
}

export function hasStatus(error: unknown, status: number): boolean {
  return error instanceof GatewayError && error.status === status;
}

/** No response, or a proxy's error page. */
export const isUnreachable = (error: unknown) =>
  error instanceof GatewayError && !error.detail && (error.status === 0 || error.status >= 500);

/** The statuses for an expired session, another login's CSRF token and another account's viewer id. */
const SESSION_STATUSES = [401, 403, 409];

export function createGateway(
  base: string,
  session: { getCsrfToken(): string | null; onSessionError(): void },
) {
  const getUrl = (path: string) => base + path;

  function createHeaders(method: string, extraHeaders = {}): Headers {
    const headers = new Headers(extraHeaders);
    const csrfToken = session.getCsrfToken();
    if (csrfToken && method !== "GET") headers.set("x-csrf-token", csrfToken);
    return headers;
  }

  async function checkResponse(request: Promise<Response>): Promise<Response> {
    const response = await request.catch(() => Promise.reject(new GatewayError(0)));
    if (response.ok) return response;
    if (SESSION_STATUSES.includes(response.status)) session.onSessionError();
    const errorBody = await response.json().catch(() => null);
    throw new GatewayError(response.status, errorBody?.detail, errorBody ?? undefined);
  }

  /** Resolves to a 2xx response, or rejects with a `GatewayError`. */
  async function send(
    method: string,
    path: string,
    body?: unknown,
    extraHeaders = {},
    signal?: AbortSignal,
  ): Promise<Response> {
    const headers = createHeaders(method, extraHeaders);
    if (body !== undefined) headers.set("content-type", "application/json");
    return await checkResponse(fetch(getUrl(path), {
      method,
      headers,
      body: JSON.stringify(body),
      credentials: "include",
      signal,
    }));
  }

  return {
    getUrl,
    send,
    get: async <T>(path: string, signal?: AbortSignal): Promise<T> =>
      (await send("GET", path, undefined, {}, signal)).json(),
    post: async <T>(path: string, body: object = {}): Promise<T> => (await send("POST", path, body)).json(),
    upload: async <T>(path: string, file: File, options: UploadOptions): Promise<T> =>
      (await checkResponse(postFile(getUrl(path), createHeaders("POST"), file, options))).json(),
  };
}

export type Gateway = ReturnType<typeof createGateway>;
