/** Validates an authorization request, and applies the signed-in user's decision. */
import OAuth2Server from "@node-oauth/oauth2-server";
import { getErrorMessage } from "../../lib/errors.ts";
import { parseJson } from "../../lib/json/parse.ts";
import type { ConsentRequest } from "../../protocol/http/oauth.ts";
import { generateSecret } from "../../storage/accounts/secrets.ts";
import { findClient, type OAuthClient } from "../../storage/oauth/clients.ts";
import { createGrant } from "../../storage/oauth/grants.ts";
import type { ApiEnv, RouteServices } from "../http/env.ts";
import { createUnauthorizedError, HttpError } from "../http/responses.ts";
import {
  describeClient,
  GRANT_TYPES,
  isMetadataDocumentUrl,
  MAX_METADATA_BYTES,
  parseMetadataDocument,
} from "./client_metadata.ts";
import { toClientError, toLibraryParameters } from "./library_request.ts";
import { isLocalRedirectUri, matchesRedirectUri } from "./redirect_uris.ts";
import { parseResource } from "./resource.ts";

interface AuthorizationRequest {
  issuer: string;
  parameters: URLSearchParams;
  client: OAuthClient;
  redirectUri: string;
  agent: string | null;
  /** Set if the request cannot be granted. */
  error?: { name: string; message: string };
}

const S256_CHALLENGE = /^[\w-]{43}$/;

async function fetchMetadataDocument(egress: RouteServices["egress"], url: string): Promise<unknown> {
  const { status, text } = await egress.fetchPublicDocument(url, MAX_METADATA_BYTES);
  if (status !== 200) throw new Error(`Its server answered with status ${status}.`);
  try {
    return parseJson(new TextEncoder().encode(text));
  } catch {
    throw new Error("It is not JSON.");
  }
}

async function resolveClient({ db, egress }: RouteServices, clientId: string): Promise<OAuthClient> {
  if (isMetadataDocumentUrl(clientId)) {
    try {
      return parseMetadataDocument(clientId, await fetchMetadataDocument(egress, clientId));
    } catch (error) {
      throw new HttpError(400, `Cannot use the client's metadata at ${clientId}: ${getErrorMessage(error)}`);
    }
  }
  const client = /^[\w-]+$/.test(clientId) && await findClient(db, clientId, Date.now());
  if (client) return client;
  throw new HttpError(
    400,
    '"client_id" is unknown, or its registration has expired. Remove this server from the client and add it again.',
  );
}

/** Runs the library's checks of the request. Nothing is stored, because the user has not decided yet. */
async function findRequestError({ parameters, client }: AuthorizationRequest) {
  const model = {
    getClient: () => Promise.resolve({ ...client, grants: GRANT_TYPES }),
    validateRedirectUri: () => Promise.resolve(true),
    saveAuthorizationCode: (code: unknown) => Promise.resolve(code),
  } as unknown as OAuth2Server.AuthorizationCodeModel;
  try {
    await new OAuth2Server({ model, requirePKCE: true }).authorize(
      new OAuth2Server.Request({ method: "GET", headers: {}, query: toLibraryParameters(parameters) }),
      new OAuth2Server.Response(),
      { allowEmptyState: true, authenticateHandler: { handle: () => ({}) } },
    );
  } catch (error) {
    return toClientError(error);
  }
  // The library takes a missing method for S256, where RFC 7636 says "plain".
  if (parameters.get("code_challenge_method") && S256_CHALLENGE.test(parameters.get("code_challenge")!)) {
    return;
  }
  return { name: "invalid_request", message: "code_challenge must be a SHA-256 hash, with the method S256." };
}

/** Throws a 400 if the client or the redirect URI is invalid, because no error may be sent to such a URI. */
export async function parseAuthorizationRequest(
  services: RouteServices,
  issuer: string,
  parameters: URLSearchParams,
): Promise<AuthorizationRequest> {
  const client = await resolveClient(services, parameters.get("client_id") ?? "");
  const { redirectUris } = client;
  // A document could change its only URI between the consent page and the decision.
  const hasDefaultUri = redirectUris.length === 1 && !isMetadataDocumentUrl(client.id);
  const redirectUri = parameters.get("redirect_uri") ?? (hasDefaultUri ? redirectUris[0]! : "");
  if (!redirectUris.some((registered) => matchesRedirectUri(registered, redirectUri))) {
    throw new HttpError(400, '"redirect_uri" is not one of the URIs that the client registered.');
  }
  const agent = parseResource(issuer, parameters.get("resource") || `${issuer}/mcp`);
  const request = { issuer, parameters, client, redirectUri, agent: agent ?? null };
  const error = agent === undefined
    ? { name: "invalid_target", message: `resource must be ${issuer}/mcp, or an agent's URL below it.` }
    : await findRequestError(request);
  return { ...request, error };
}

export function toConsentRequest(
  { client, redirectUri, agent, error }: AuthorizationRequest,
): ConsentRequest {
  return {
    ...describeClient(client, redirectUri, agent),
    is_local: isLocalRedirectUri(redirectUri),
    error: error?.message ?? null,
  };
}

function buildRedirectUrl(request: AuthorizationRequest, result: Record<string, string>): string {
  const state = request.parameters.get("state");
  const query = new URLSearchParams({ ...result, ...state !== null && { state }, iss: request.issuer });
  return `${request.redirectUri}${request.redirectUri.includes("?") ? "&" : "?"}${query}`;
}

/** Resolves to the URL that returns the code or the error to the client. */
export async function applyDecision(
  { db }: RouteServices,
  { caller, requestId }: ApiEnv["Bindings"],
  request: AuthorizationRequest,
  isApproved: boolean,
): Promise<string> {
  const { client, redirectUri, agent, error, parameters } = request;
  if (error) return buildRedirectUrl(request, { error: error.name, error_description: error.message });
  if (!isApproved) return buildRedirectUrl(request, { error: "access_denied" });
  const code = generateSecret("code");
  const { userId } = caller.principal;
  const isCreated = await createGrant(
    db,
    {
      userId,
      loginId: caller.loginId!,
      clientId: client.id,
      clientName: client.name,
      redirectUri,
      agent,
      code,
      codeChallenge: parameters.get("code_challenge")!,
    },
    { userId, via: "http", requestId },
    Date.now(),
  );
  if (!isCreated) throw createUnauthorizedError();
  return buildRedirectUrl(request, { code });
}
