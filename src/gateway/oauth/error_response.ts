import { createJsonResponse } from "../http/responses.ts";

/** The error response of RFC 6749, section 5.2. */
export function createOAuthErrorResponse(
  status: number,
  error: string,
  description: string,
  headers?: Record<string, string>,
): Response {
  return createJsonResponse({ error, error_description: description }, status, headers);
}
