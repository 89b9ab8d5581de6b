/** Bulkhead as the OAuth client of a remote MCP server. */
import type { Address } from "./addresses.ts";

/** Relative to `public_url`. Its URL is Bulkhead's client id, where an authorization server accepts that. */
export const CLIENT_METADATA_PATH = "/client-metadata.json";

/** The part of a remote server's entry that the egress process needs for MCP's authorization flow. */
export interface McpAuthorizationConfig {
  serverUrl: string;
  /** The only authorization server that may be used. It is set whenever `clientId` is. */
  issuer?: string;
  /** Of a client that the operator has registered. */
  clientId?: string;
  clientSecret?: string;
  /** If there are any, they replace those that the server suggests. */
  scopes: string[];
  /** The entry's `permissions.net`: hosts that the server may name although they are not public. */
  allowedAddresses: Address[];
}

/** Whether `issuer` is the configured one, or none is configured. A trailing slash does not change the metadata URL. */
export function isIssuerAllowed(config: McpAuthorizationConfig, issuer: string | undefined): boolean {
  return config.issuer === undefined || URL.parse(issuer ?? "")?.href.replace(/\/$/, "") === config.issuer;
}

/** The parameters of a server's `WWW-Authenticate` header. */
export interface AuthorizationChallenge {
  resourceMetadataUrl?: string;
  scopes: string[];
}

/** For dynamic registration and for the client id metadata document. */
export function buildClientMetadata(redirectUri: string) {
  return {
    client_name: "Bulkhead",
    application_type: redirectUri.startsWith("https:") ? "web" : "native",
    redirect_uris: [redirectUri],
    grant_types: ["authorization_code", "refresh_token"],
    response_types: ["code"],
    token_endpoint_auth_method: "none",
  };
}
