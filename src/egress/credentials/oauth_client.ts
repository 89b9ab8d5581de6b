/** The OAuth client: the authorization code flow with PKCE, and refresh. Import it on first use. */
import * as client from "openid-client";
import { getErrorMessage } from "../../lib/errors.ts";
import { truncateCodePoints } from "../../lib/text/length.ts";
import { createRedactor } from "../../lib/text/redaction.ts";
import { getCredentialError } from "../../protocol/http/connections.ts";
import { normalizeTokenResponse } from "./token_response.ts";
import { CredentialError, type FlowSecrets, type OAuthProvider, type OAuthTokens } from "./types.ts";

const TIMEOUT_SECONDS = 15;
const MAX_REFRESH_MARGIN_MS = 60_000;
/** For a token with no stated lifetime. If it comes with a refresh token, it does expire. */
const DEFAULT_REFRESH_INTERVAL_MS = 15 * 60_000;
/** Errors of a token endpoint that say nothing about the grant. */
const TRANSIENT_ERRORS = [
  "server_error",
  "temporarily_unavailable",
  "slow_down",
  "internal_error",
  "ratelimited",
];
/** The client's id or secret is wrong. If it is in the config, only the operator can fix it. */
const CLIENT_ERRORS = ["invalid_client", "unauthorized_client", "incorrect_client_credentials"];

/** A provider, and the `fetch` by which it may be reached. */
export interface OAuthEndpoint {
  provider: OAuthProvider;
  /** The client's id is in the config. Otherwise a new authorization registers a new client. */
  isClientConfigured: boolean;
  fetch(url: string, init: RequestInit): Promise<Response>;
}

/** The library's version also escapes "-", "_" and ".", which the many servers that decode nothing then refuse. */
function createBasicAuth(secret: string): client.ClientAuth {
  return (_server, { client_id }, _body, headers) =>
    headers.set("authorization", `Basic ${btoa([client_id, secret].map(encodeURIComponent).join(":"))}`);
}

function createConfiguration({ provider, fetch }: OAuthEndpoint): client.Configuration {
  const { issuer, sendsIssuer, authorizationUrl, tokenUrl, clientId, clientSecret, clientAuth } = provider;
  const createClientAuth = clientAuth === "basic" ? createBasicAuth : client.ClientSecretPost;
  const configuration = new client.Configuration(
    {
      issuer: issuer ?? new URL(authorizationUrl).origin,
      authorization_response_iss_parameter_supported: sendsIssuer,
      authorization_endpoint: authorizationUrl,
      token_endpoint: tokenUrl,
    },
    clientId,
    undefined,
    clientSecret ? createClientAuth(clientSecret) : client.None(),
  );
  configuration.timeout = TIMEOUT_SECONDS;
  configuration[client.customFetch] = async (url, init) =>
    normalizeTokenResponse(await fetch(url, init as RequestInit));
  // The config and discovery accept an `http` URL only on loopback.
  client.allowInsecureRequests(configuration);
  return configuration;
}

const getResourceParameter = ({ resource }: OAuthProvider): Record<string, string> =>
  resource ? { resource } : {};

function toTokens({ access_token, refresh_token, expires_in }: client.TokenEndpointResponse): OAuthTokens {
  const errorMessage = getCredentialError(access_token);
  if (errorMessage) throw new Error(`the access token is unusable: ${errorMessage}`);
  const tokens = { value: access_token, refreshToken: refresh_token, issuedAt: Date.now() };
  if (expires_in === undefined) {
    return { ...tokens, refreshAt: tokens.issuedAt + DEFAULT_REFRESH_INTERVAL_MS };
  }
  const lifetimeMs = expires_in * 1000;
  const expiresAt = Date.now() + lifetimeMs;
  return { ...tokens, expiresAt, refreshAt: expiresAt - Math.min(lifetimeMs / 2, MAX_REFRESH_MARGIN_MS) };
}

/** A provider may quote the request in its error, so each of `secrets` is redacted. */
function formatProviderError(error: unknown, secrets: Record<string, string | undefined>): string {
  const { cause, error: code, error_description } = error as Partial<client.ResponseBodyError>;
  const details = code
    ? [code, error_description]
    : [getErrorMessage(error), cause instanceof Error && cause.message];
  const redactSecrets = createRedactor(
    Object.fromEntries(Object.entries(secrets).map(([name, value]) => [name, value ?? ""])),
  );
  return truncateCodePoints(redactSecrets(details.filter(Boolean).join(": ")), 500);
}

export async function buildAuthorizationRequest(endpoint: OAuthEndpoint, redirectUri: string) {
  const { scopes } = endpoint.provider;
  const state = client.randomState();
  const verifier = client.randomPKCECodeVerifier();
  const url = client.buildAuthorizationUrl(createConfiguration(endpoint), {
    redirect_uri: redirectUri,
    state,
    code_challenge: await client.calculatePKCECodeChallenge(verifier),
    code_challenge_method: "S256",
    ...scopes.length > 0 && { scope: scopes.join(" ") },
    ...getResourceParameter(endpoint.provider),
  });
  // OpenID Connect ignores `offline_access` in a request without this prompt.
  if (scopes.includes("offline_access") && !url.searchParams.has("prompt")) {
    url.searchParams.set("prompt", "consent");
  }
  return { url: url.href, state, verifier };
}

/** Redeems the code in the callback's `query`. Throws a `CredentialError`. */
export async function redeemCode(
  endpoint: OAuthEndpoint,
  { state, verifier, redirectUri }: FlowSecrets,
  query: string,
): Promise<OAuthTokens> {
  const { provider } = endpoint;
  const callbackUrl = new URL(redirectUri);
  callbackUrl.search = query;
  if (provider.issuer === undefined) callbackUrl.searchParams.delete("iss");
  try {
    return toTokens(
      await client.authorizationCodeGrant(createConfiguration(endpoint), callbackUrl, {
        expectedState: state,
        pkceCodeVerifier: verifier,
      }, getResourceParameter(provider)),
    );
  } catch (error) {
    const isDenied = error instanceof client.AuthorizationResponseError && error.error === "access_denied";
    const message = formatProviderError(error, { client_secret: provider.clientSecret, verifier });
    throw new CredentialError(isDenied ? "denied" : "provider", message);
  }
}

function isGrantRefused(error: unknown, { isClientConfigured }: OAuthEndpoint): boolean {
  return error instanceof client.ResponseBodyError && [400, 401, 403].includes(error.status) &&
    !TRANSIENT_ERRORS.includes(error.error) && !(isClientConfigured && CLIENT_ERRORS.includes(error.error));
}

/** Throws a `CredentialError`, whose kind is `denied` only if the provider has refused `refreshToken` itself. */
export async function refreshTokens(endpoint: OAuthEndpoint, refreshToken: string): Promise<OAuthTokens> {
  const { provider } = endpoint;
  try {
    const tokens = toTokens(
      await client.refreshTokenGrant(
        createConfiguration(endpoint),
        refreshToken,
        getResourceParameter(provider),
      ),
    );
    return { ...tokens, refreshToken: tokens.refreshToken ?? refreshToken };
  } catch (error) {
    const secrets = { client_secret: provider.clientSecret, refresh_token: refreshToken };
    const kind = isGrantRefused(error, endpoint) ? "denied" : "provider";
    throw new CredentialError(kind, formatProviderError(error, secrets));
  }
}
