/** Finds a remote MCP server's authorization server, and identifies Bulkhead to it. Import it on first use. */
import {
  type AuthorizationServerMetadata,
  checkResourceAllowed,
  discoverAuthorizationServerMetadata,
  discoverOAuthProtectedResourceMetadata,
  type FetchLike,
  type OAuthClientInformationMixed,
  registerClient,
  resourceUrlFromServerUrl,
  selectClientAuthMethod,
} from "@modelcontextprotocol/client";
import { readLimitedText } from "../../lib/async/read_limited.ts";
import { isSecureUrl } from "../../lib/loopback.ts";
import { KIB } from "../../lib/units.ts";
import {
  buildClientMetadata,
  isIssuerAllowed,
  type McpAuthorizationConfig,
} from "../../protocol/mcp_authorization.ts";
import type { AuthorizationRequest } from "../../protocol/ipc/credentials.ts";
import type { OAuthProvider } from "./types.ts";

const TIMEOUT_MS = 15_000;
const MAX_DOCUMENT_BYTES = 256 * KIB;

function assertSecureUrl(url: string | URL): string {
  const parsedUrl = new URL(url);
  if (isSecureUrl(parsedUrl)) return parsedUrl.href;
  throw new Error(`The server named the URL ${parsedUrl.href}, which is not https.`);
}

/** Wraps `fetch`, with one deadline for all requests and a size limit for each response. */
function createBoundedFetch(fetch: FetchLike): FetchLike {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  return async (url, init) => {
    const response = await fetch(assertSecureUrl(url), { ...init, signal });
    return new Response(await readLimitedText(response, MAX_DOCUMENT_BYTES) || null, response);
  };
}

/** Returns the first of the MCP server's authorization servers that `config` allows. */
function selectIssuer(config: McpAuthorizationConfig, listedIssuers: string[] = []): string {
  // In revision 2025-03-26, a server has no resource metadata and is its own authorization server.
  const issuers = listedIssuers.length > 0 ? listedIssuers : [new URL("/", config.serverUrl).href];
  const issuer = issuers.find((each) => isIssuerAllowed(config, each));
  if (issuer) return issuer;
  throw new Error(
    `oauth2.issuer is ${config.issuer}, but the server names another authorization server: ${
      issuers.join(", ")
    }`,
  );
}

/** In the specification's order: a client in the config, a client id metadata document, dynamic registration. */
async function identifyClient(
  { clientId, clientSecret }: McpAuthorizationConfig,
  { redirectUri, clientMetadataUrl }: AuthorizationRequest,
  server: { url: string; metadata?: AuthorizationServerMetadata; scopes: string[] },
  fetchFn: FetchLike,
): Promise<OAuthClientInformationMixed> {
  const { url, metadata, scopes } = server;
  if (clientId) return { client_id: clientId, client_secret: clientSecret };
  if (clientMetadataUrl && metadata?.client_id_metadata_document_supported) {
    return { client_id: clientMetadataUrl };
  }
  if (metadata && !metadata.registration_endpoint) {
    throw new Error(
      `${url} does not offer dynamic client registration. Register ${redirectUri} with it, and set ` +
        "oauth2.client_id in the server's entry.",
    );
  }
  const methods = metadata?.token_endpoint_auth_methods_supported ?? [];
  const method = ["none", "client_secret_basic", "client_secret_post"].find((each) => methods.includes(each));
  const clientMetadata = { ...buildClientMetadata(redirectUri), token_endpoint_auth_method: method };
  return await registerClient(url, {
    metadata,
    clientMetadata,
    scope: scopes.join(" ") || undefined,
    fetchFn,
  });
}

/**
 * `fetch` must reach only public addresses and those in the config, since the server chooses the URLs.
 * `additionalScopes` are those of the user's previous grant, and those that the server has demanded since.
 */
export async function discoverProvider(
  config: McpAuthorizationConfig,
  request: AuthorizationRequest,
  additionalScopes: string[],
  fetch: FetchLike,
): Promise<OAuthProvider> {
  const fetchFn = createBoundedFetch(fetch);
  const { serverUrl } = config;
  const resourceMetadataUrl = URL.parse(request.challenge?.resourceMetadataUrl ?? "") ?? undefined;
  const resourceMetadata = await discoverOAuthProtectedResourceMetadata(
    serverUrl,
    { resourceMetadataUrl },
    fetchFn,
  )
    .catch((error) => {
      // A `TypeError` is a network failure. Any other error means that the server has no such metadata.
      if (error instanceof TypeError) throw error;
      return undefined;
    });
  const url = selectIssuer(config, resourceMetadata?.authorization_servers);
  // It throws if the metadata's `issuer` is not `url`.
  const metadata = await discoverAuthorizationServerMetadata(url, { fetchFn });
  const requestedResource = resourceUrlFromServerUrl(serverUrl);
  const resource = resourceMetadata?.resource ?? requestedResource.href;
  if (!checkResourceAllowed({ requestedResource, configuredResource: resource })) {
    throw new Error(`The server's metadata describes another resource, ${resource}.`);
  }
  if (metadata?.code_challenge_methods_supported?.includes("S256") === false) {
    throw new Error(`${url} does not support PKCE with S256.`);
  }
  // Revision 2025-03-26 has default endpoints for a server without metadata.
  const authorizationUrl = assertSecureUrl(metadata?.authorization_endpoint ?? new URL("/authorize", url));
  const tokenUrl = assertSecureUrl(metadata?.token_endpoint ?? new URL("/token", url));
  const baseScopes = [config.scopes, request.challenge?.scopes, resourceMetadata?.scopes_supported]
    .find((scopes) => scopes?.length) ?? [];
  const scopeSet = new Set([...baseScopes, ...additionalScopes]);
  if (scopeSet.size > 0 && metadata?.scopes_supported?.includes("offline_access")) {
    scopeSet.add("offline_access");
  }
  const scopes = [...scopeSet];
  const client = await identifyClient(config, request, { url, metadata, scopes }, fetchFn);
  const method = selectClientAuthMethod(client, metadata?.token_endpoint_auth_methods_supported ?? []);
  return {
    issuer: metadata?.issuer ?? url.replace(/\/$/, ""),
    sendsIssuer: metadata?.authorization_response_iss_parameter_supported === true,
    authorizationUrl,
    tokenUrl,
    clientId: client.client_id,
    clientSecret: method === "none" ? undefined : client.client_secret,
    clientAuth: method === "client_secret_basic" ? "basic" : "post",
    scopes,
    resource,
  };
}
