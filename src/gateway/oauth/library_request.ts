import OAuth2Server from "@node-oauth/oauth2-server";

/**
 * Converts request parameters for the library. Throws if one is repeated (RFC 6749, section 3.1). `scope` is dropped,
 * because a grant has no scopes: the user's access rules decide what it allows.
 */
export function toLibraryParameters(parameters: URLSearchParams): Record<string, string> {
  const { scope: _, ...values } = Object.fromEntries(parameters);
  if (new Set(parameters.keys()).size !== parameters.size) {
    throw new OAuth2Server.InvalidRequestError("Invalid request: a parameter is repeated");
  }
  return values;
}

/** The library wraps an error of the model, such as a database outage, in a `ServerError`. This rethrows it. */
export function toClientError(error: unknown): OAuth2Server.OAuthError {
  if (error instanceof OAuth2Server.ServerError) throw (error as { inner?: unknown }).inner ?? error;
  if (error instanceof OAuth2Server.OAuthError) return error;
  throw error;
}
