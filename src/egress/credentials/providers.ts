/** Decides which OAuth provider gets a connection's authorization code and refresh token. */
import { formatErrorWithCause } from "../../lib/errors.ts";
import { truncateCodePoints } from "../../lib/text/length.ts";
import { getUrlPort, matchesAddress } from "../../protocol/addresses.ts";
import type { ConnectionConfig } from "../../protocol/connections.ts";
import type { AuthorizationRequest } from "../../protocol/ipc/credentials.ts";
import { isIssuerAllowed, type McpAuthorizationConfig } from "../../protocol/mcp_authorization.ts";
import type { PublicFetch } from "../public_fetch.ts";
import type { OAuthEndpoint } from "./oauth_client.ts";
import { CredentialError, type ProviderBinding } from "./types.ts";

const MAX_ERROR_LENGTH = 500;

export type Providers = ReturnType<typeof createProviders>;

/** Returns why a grant from a discovered provider is not valid for the connection as it is now configured. */
export function getBindingError(
  { mcpAuthorization }: ConnectionConfig,
  { discoveredProvider }: ProviderBinding,
): string | undefined {
  if (!discoveredProvider) return undefined;
  if (!mcpAuthorization) return "the token was issued for a remote MCP server of the same name";
  if (isIssuerAllowed(mcpAuthorization, discoveredProvider.issuer)) return undefined;
  return "oauth2.issuer is not the authorization server at which the user connected";
}

export function createProviders(fetchPublic: PublicFetch) {
  /** A URL that a remote server names must be public, the server's own, or in its entry's `permissions.net`. */
  const createDiscoveryFetch =
    ({ serverUrl, allowedAddresses }: McpAuthorizationConfig) => (url: string | URL, init?: RequestInit) => {
      const target = new URL(url);
      const address = { host: target.hostname, port: getUrlPort(target) };
      const isAllowed = allowedAddresses.some((grant) => matchesAddress(grant, address));
      return fetchPublic(url, init, [new URL(isAllowed ? target : serverUrl).origin]);
    };

  return {
    /** The provider for a new authorization. `additionalScopes` apply only to a discovered one. */
    async selectProvider(
      { name, oauth2, mcpAuthorization }: ConnectionConfig,
      request: AuthorizationRequest,
      additionalScopes: string[],
    ): Promise<ProviderBinding> {
      if (oauth2) return { tokenOrigin: new URL(oauth2.tokenUrl).origin };
      if (!mcpAuthorization) {
        throw new CredentialError("provider", `the connection "${name}" does not use OAuth`);
      }
      const { discoverProvider } = await import("./mcp_discovery.ts");
      try {
        const fetch = createDiscoveryFetch(mcpAuthorization);
        return {
          discoveredProvider: await discoverProvider(mcpAuthorization, request, additionalScopes, fetch),
        };
      } catch (error) {
        throw new CredentialError(
          "provider",
          truncateCodePoints(formatErrorWithCause(error), MAX_ERROR_LENGTH),
        );
      }
    },

    /** Throws a `CredentialError` of the kind `denied` if the config no longer has the provider of `binding`. */
    getEndpoint(connection: ConnectionConfig, binding: ProviderBinding): OAuthEndpoint {
      const bindingError = getBindingError(connection, binding);
      if (bindingError) throw new CredentialError("denied", bindingError);
      const { oauth2, mcpAuthorization } = connection;
      const { tokenOrigin, discoveredProvider } = binding;
      if (mcpAuthorization && discoveredProvider) {
        const { clientId, clientSecret } = mcpAuthorization;
        const isConfigured = clientId === discoveredProvider.clientId;
        // The operator may have replaced the secret since the user connected.
        const provider = isConfigured && discoveredProvider.clientSecret
          ? { ...discoveredProvider, clientSecret }
          : discoveredProvider;
        return { provider, isClientConfigured: isConfigured, fetch: createDiscoveryFetch(mcpAuthorization) };
      }
      if (!oauth2 || new URL(oauth2.tokenUrl).origin !== tokenOrigin) {
        throw new CredentialError(
          "denied",
          "oauth2.token_url has another origin than when the user connected",
        );
      }
      return {
        provider: oauth2,
        isClientConfigured: true,
        fetch: (url, init) => fetchPublic(url, init, [tokenOrigin]),
      };
    },
  };
}
