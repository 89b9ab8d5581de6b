/** The plaintext of what is stored. These values never leave a process that has the secret key. */
import type { CredentialFailure } from "../../protocol/ipc/credentials.ts";

/** An authorization server, and Bulkhead's registration with it. */
export interface OAuthProvider {
  /** If it is known, a callback's `iss` must equal it. */
  issuer?: string;
  /** The server's metadata promises `iss` in every callback. */
  sendsIssuer?: boolean;
  authorizationUrl: string;
  tokenUrl: string;
  clientId: string;
  clientSecret?: string;
  /** Where `clientSecret` is sent. The default is `post`, the request's body. */
  clientAuth?: "basic" | "post";
  scopes: string[];
  /** The resource indicator of RFC 8707. */
  resource?: string;
}

/** Times are Unix milliseconds. `expiresAt` is absent if the provider gave the token no lifetime. */
export interface OAuthTokens {
  value: string;
  refreshToken?: string;
  issuedAt?: number;
  refreshAt?: number;
  expiresAt?: number;
}

/** Which provider a grant belongs to. */
export interface ProviderBinding {
  /** The only origin that gets the authorization code or the refresh token. */
  tokenOrigin?: string;
  /** A provider that a remote MCP server named. Any other is read from the config at each use. */
  discoveredProvider?: OAuthProvider;
}

/** A pasted secret has only `value` and `origins`. */
export interface Credential extends OAuthTokens, ProviderBinding {
  origins: string[];
}

export interface FlowSecrets extends ProviderBinding {
  state: string;
  verifier: string;
  redirectUri: string;
  /** The connection's origins when the user started the flow. */
  origins: string[];
}

export class CredentialError extends Error {
  constructor(readonly kind: CredentialFailure["kind"], message: string) {
    super(message);
  }
}
