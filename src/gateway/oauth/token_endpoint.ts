/** The token endpoint, and token revocation (RFC 7009). */
import OAuth2Server from "@node-oauth/oauth2-server";
import { KIB } from "../../lib/units.ts";
import { limitTokenExpiry } from "../../protocol/access/token_policy.ts";
import { hashSecret } from "../../storage/accounts/secrets.ts";
import { getUserState } from "../../storage/accounts/users.ts";
import { findClient } from "../../storage/oauth/clients.ts";
import { CODE_LIFETIME_MS, deleteGrant, findGrant, type GrantRow } from "../../storage/oauth/grants.ts";
import { getBaseUrl } from "../http/edge/site.ts";
import type { RouteServices } from "../http/env.ts";
import { createJsonResponse } from "../http/responses.ts";
import { GRANT_TYPES, isMetadataDocumentUrl } from "./client_metadata.ts";
import { toClientError, toLibraryParameters } from "./library_request.ts";
import { formatMcpPath, parseResource } from "./resource.ts";
import { getTokenFamily, redeemCode, rotateTokens } from "./token_rotation.ts";
import { createOAuthErrorResponse } from "./error_response.ts";

const MAX_FORM_BYTES = 16 * KIB;

async function readParameters({ bodyReader }: RouteServices, request: Request) {
  const bytes = await bodyReader.readBytes(request, MAX_FORM_BYTES);
  if (!bytes) throw new OAuth2Server.InvalidRequestError(`The body exceeds ${MAX_FORM_BYTES / KIB} KiB.`);
  return toLibraryParameters(new URLSearchParams(new TextDecoder().decode(bytes)));
}

function toErrorResponse(thrown: unknown): Response {
  const { name, message } = toClientError(thrown);
  // A 401 tells a client whose registration has expired to register again.
  return name === "invalid_client"
    ? createOAuthErrorResponse(401, name, message, { "www-authenticate": 'Basic realm="Bulkhead"' })
    : createOAuthErrorResponse(400, name, message);
}

async function revokeGrant(
  { db, auth }: RouteServices,
  grant: GrantRow,
  reason: "reuse" | "client",
  requestId: string,
): Promise<void> {
  if (await deleteGrant(db, grant, reason, requestId)) auth.clearCache();
}

/** The library's storage interface, for one request. It passes a grant's row along as `user`. */
function createModel(
  services: RouteServices,
  parameters: Record<string, string>,
  { issuer, requestId }: { issuer: string; requestId: string },
) {
  const { db } = services;
  const now = Date.now();
  const toLibraryGrant = (grant: GrantRow) => ({ client: { id: grant.client_id }, user: grant });
  return {
    async getClient(id: string, secret: string | undefined) {
      // The document was checked at consent, so an outage of its host does not stop a refresh.
      if (isMetadataDocumentUrl(id)) return { id, grants: GRANT_TYPES };
      const client = await findClient(db, id, now);
      const isAuthenticated = client &&
        (!client.secretHash || client.secretHash === hashSecret(secret ?? ""));
      return isAuthenticated && { id, grants: GRANT_TYPES };
    },
    async getAuthorizationCode(code: string) {
      const grant = await findGrant(db, "code", code, now);
      return grant && {
        ...toLibraryGrant(grant),
        expiresAt: new Date(grant.created_at + CODE_LIFETIME_MS),
        // OAuth 2.1 makes this parameter optional, because PKCE binds the code to its request.
        redirectUri: parameters.redirect_uri && grant.redirect_uri,
        codeChallenge: grant.code_challenge,
        codeChallengeMethod: "S256",
      };
    },
    async getRefreshToken(refreshToken: string) {
      const grant = await findGrant(db, "family", getTokenFamily(refreshToken), now);
      return grant && toLibraryGrant(grant);
    },
    // `saveToken` consumes the code or token in the write that stores its successors, so a failure loses nothing.
    revokeAuthorizationCode: () => true,
    revokeToken: () => true,
    async saveToken(_generated: unknown, client: unknown, grant: GrantRow) {
      if (await getUserState(db, grant.user_id) !== "active") {
        throw new OAuth2Server.InvalidGrantError("The grant's user is disabled.");
      }
      const agent = parameters.resource ? parseResource(issuer, parameters.resource) : grant.agent;
      if (agent === undefined || grant.agent !== null && agent !== grant.agent) {
        const message = `resource must be ${issuer}${formatMcpPath(grant.agent)}.`;
        throw Object.assign(new OAuth2Server.InvalidRequestError(message), { name: "invalid_target" });
      }
      const deadline = limitTokenExpiry(services.config.auth.tokens, grant.created_at, null) ?? Infinity;
      if (deadline <= now) {
        throw new OAuth2Server.InvalidGrantError("The grant is older than auth.tokens.max_days.");
      }
      const times = { now, deadline };
      const tokens = parameters.grant_type === "refresh_token"
        ? await rotateTokens(db, grant, parameters.refresh_token!, times)
        : await redeemCode(db, grant, times);
      if (!tokens) {
        await revokeGrant(services, grant, "reuse", requestId);
        throw new OAuth2Server.InvalidGrantError(
          "The code or token was already used, so its grant is revoked.",
        );
      }
      const { accessToken, refreshToken, accessExpiresAt } = tokens;
      return {
        accessToken,
        refreshToken,
        accessTokenExpiresAt: new Date(accessExpiresAt),
        client,
        user: grant,
      };
    },
  } as unknown as OAuth2Server.AuthorizationCodeModel;
}

export async function exchangeToken(
  services: RouteServices,
  request: Request,
  requestId: string,
): Promise<Response> {
  try {
    const body = await readParameters(services, request);
    if (body.grant_type && !GRANT_TYPES.includes(body.grant_type)) {
      throw new OAuth2Server.UnsupportedGrantTypeError(`grant_type must be ${GRANT_TYPES.join(" or ")}.`);
    }
    const issuer = getBaseUrl(services.config.server, request);
    const model = createModel(services, body, { issuer, requestId });
    const headers = Object.fromEntries(request.headers);
    const response = new OAuth2Server.Response();
    await new OAuth2Server({ model, requirePKCE: true }).token(
      new OAuth2Server.Request({ method: "POST", headers, query: {}, body }),
      response,
      // `getClient` requires the secret of a client that has one.
      { requireClientAuthentication: { authorization_code: false, refresh_token: false } },
    );
    return createJsonResponse(response.body, 200, { "cache-control": "no-store", pragma: "no-cache" });
  } catch (error) {
    return toErrorResponse(error);
  }
}

/** Revokes the whole grant. Possession of one of its tokens is sufficient, and an unknown token is not an error. */
export async function revokeToken(
  services: RouteServices,
  request: Request,
  requestId: string,
): Promise<Response> {
  try {
    const { token } = await readParameters(services, request);
    if (!token) throw new OAuth2Server.InvalidRequestError("Missing parameter: `token`");
    const grant = await findGrant(services.db, "access", token, Date.now()) ??
      await findGrant(services.db, "family", getTokenFamily(token), Date.now());
    if (grant) await revokeGrant(services, grant, "client", requestId);
    return createJsonResponse({});
  } catch (error) {
    return toErrorResponse(error);
  }
}
