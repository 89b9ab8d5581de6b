/** The discovery documents: protected resource metadata (RFC 9728) and authorization server metadata (RFC 8414). */
import type { Context, Hono } from "hono";
import type { ServerConfig } from "../../protocol/deployment.ts";
import { AUTHORIZE_PATH } from "../../protocol/http/oauth.ts";
import { getBaseUrl, getPathPrefix } from "../http/edge/site.ts";
import type { OpenEnv } from "../http/env.ts";
import { createJsonResponse } from "../http/responses.ts";
import { AUTH_METHODS, GRANT_TYPES } from "./client_metadata.ts";
import { formatMcpPath, parseMcpPath, RESOURCE_METADATA_PATH } from "./resource.ts";

const SERVER_METADATA_PATH = "/.well-known/oauth-authorization-server";

function buildServerMetadata(issuer: string) {
  return {
    issuer,
    authorization_endpoint: issuer + AUTHORIZE_PATH,
    token_endpoint: `${issuer}/oauth/token`,
    registration_endpoint: `${issuer}/oauth/register`,
    revocation_endpoint: `${issuer}/oauth/revoke`,
    response_types_supported: ["code"],
    response_modes_supported: ["query"],
    grant_types_supported: GRANT_TYPES,
    code_challenge_methods_supported: ["S256"],
    token_endpoint_auth_methods_supported: AUTH_METHODS,
    revocation_endpoint_auth_methods_supported: AUTH_METHODS,
    client_id_metadata_document_supported: true,
    authorization_response_iss_parameter_supported: true,
  };
}

export function addMetadataRoutes(open: Hono<OpenEnv>, server: ServerConfig): void {
  const prefix = getPathPrefix(server);

  /** The path after `wellKnownPath`. Both RFCs put the path prefix there; it is removed if present. */
  function getPathSuffix(c: Context<OpenEnv>, wellKnownPath: string): string {
    const { pathname } = new URL(c.req.url);
    const suffix = pathname.slice(pathname.indexOf(wellKnownPath) + wellKnownPath.length);
    const isUnderPrefix = !pathname.startsWith(wellKnownPath) || suffix === "/mcp";
    return !isUnderPrefix && `${suffix}/`.startsWith(`${prefix}/`) ? suffix.slice(prefix.length) : suffix;
  }

  open.get(`${RESOURCE_METADATA_PATH}/*`, (c) => {
    const agent = parseMcpPath(getPathSuffix(c, RESOURCE_METADATA_PATH) || "/mcp");
    if (agent === undefined) return c.notFound();
    const issuer = getBaseUrl(server, c.req.raw);
    return createJsonResponse({
      resource: issuer + formatMcpPath(agent),
      resource_name: "Bulkhead",
      authorization_servers: [issuer],
      bearer_methods_supported: ["header"],
    });
  });

  open.get(`${SERVER_METADATA_PATH}/*`, (c) => {
    if (!["", "/", prefix].includes(getPathSuffix(c, SERVER_METADATA_PATH))) return c.notFound();
    return createJsonResponse(buildServerMetadata(getBaseUrl(server, c.req.raw)));
  });

  if (prefix === "") return;
  // This is the only location under the prefix that MCP clients try, so it works behind a proxy that forwards nothing
  // else. They require the OpenID fields there, which are empty because no ID token is issued.
  open.get("/.well-known/openid-configuration", () =>
    createJsonResponse({
      ...buildServerMetadata(server.publicUrl!),
      jwks_uri: `${server.publicUrl}/oauth/jwks`,
      subject_types_supported: [],
      id_token_signing_alg_values_supported: [],
    }));
  open.get("/oauth/jwks", () => createJsonResponse({ keys: [] }));
}
