/** The OIDC client: the authorization code flow, with PKCE, state and nonce. */
import * as client from "openid-client";
import type { OidcConfig } from "../../../protocol/deployment.ts";
import { createLookupCache } from "../lookup_cache.ts";
import {
  type Claims,
  lacksRoles,
  mergeAccessTokenRoles,
  mergeUserInfo,
  readUsernameClaim,
} from "./claims.ts";

const TIMEOUT_SECONDS = 10;

/** The secrets of one sign-in, stored in a cookie between the redirect and the callback. */
export interface Flow {
  state: string;
  nonce: string;
  verifier: string;
}

export interface Provider {
  startFlow(redirectUri: string): Promise<{ flow: Flow; url: string }>;
  completeFlow(callbackUrl: URL, flow: Flow): Promise<Claims>;
}

/** Sends the secret in the body where that is offered, because providers disagree on how Basic is encoded. */
function createClientAuth(secret: string | undefined): client.ClientAuth {
  if (secret === undefined) return client.None();
  return (server, ...request) => {
    const supportsPost = server.token_endpoint_auth_methods_supported?.includes("client_secret_post");
    return (supportsPost ? client.ClientSecretPost : client.ClientSecretBasic)(secret)(server, ...request);
  };
}

/**
 * Whether the userinfo endpoint is permanently unusable: on a host outside `extra_hosts`, as Entra ID's is, or refusing
 * this client's access tokens. An outage is not, because signing in without the claims would remove the user's roles.
 */
function isUserInfoUnusable(error: unknown): boolean {
  const causes = [error, (error as Error).cause];
  return causes.some((cause) =>
    cause instanceof Deno.errors.NotCapable ||
    [400, 401, 403, 404].includes((cause as Response | undefined)?.status ?? 0)
  );
}

export function createProvider(
  { issuer, clientId, clientSecret, rolesClaim, scopes }: OidcConfig,
  onUserInfoSkipped: (error: unknown) => void,
): Provider {
  // The login route is unauthenticated, so the cache limits the rate of discovery requests.
  const discoveries = createLookupCache(async () => ({
    expiresAt: null,
    configuration: await client.discovery(
      new URL(issuer),
      clientId,
      undefined,
      createClientAuth(clientSecret),
      {
        timeout: TIMEOUT_SECONDS,
        execute: issuer.startsWith("http:") ? [client.allowInsecureRequests] : [],
      },
    ),
  }));
  const getConfiguration = async () => (await discoveries.get(issuer))!.configuration;

  return {
    async startFlow(redirectUri) {
      const flow = {
        state: client.randomState(),
        nonce: client.randomNonce(),
        verifier: client.randomPKCECodeVerifier(),
      };
      const url = client.buildAuthorizationUrl(await getConfiguration(), {
        redirect_uri: redirectUri,
        scope: [...new Set(["openid", ...scopes])].join(" "),
        state: flow.state,
        nonce: flow.nonce,
        code_challenge: await client.calculatePKCECodeChallenge(flow.verifier),
        code_challenge_method: "S256",
      });
      return { flow, url: url.href };
    },

    async completeFlow(callbackUrl, flow) {
      const server = await getConfiguration();
      const tokens = await client.authorizationCodeGrant(server, callbackUrl, {
        expectedState: flow.state,
        expectedNonce: flow.nonce,
        pkceCodeVerifier: flow.verifier,
      });
      const claims = tokens.claims()!;
      // A provider may omit every claim except `sub` from the ID token.
      const isComplete = readUsernameClaim(claims) && !lacksRoles(claims, rolesClaim);
      const userInfo = isComplete || !server.serverMetadata().userinfo_endpoint
        ? {}
        : await client.fetchUserInfo(server, tokens.access_token, claims.sub).catch((error) => {
          if (!isUserInfoUnusable(error)) throw error;
          onUserInfoSkipped(error);
          return {};
        });
      return mergeAccessTokenRoles(
        mergeUserInfo(claims, userInfo, rolesClaim),
        tokens.access_token,
        rolesClaim,
      );
    },
  };
}
