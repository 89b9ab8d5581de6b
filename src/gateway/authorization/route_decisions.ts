/** Every route's access decision. A route is `METHOD PATH`, as it is registered. */

/** For the routes that need no login or token. */
export const OPEN_ROUTES = {
  /** Discloses nothing private. */
  public: [
    "GET /",
    "GET /setup",
    "GET /setup/",
    "GET /login",
    "GET /login/",
    "GET /password",
    "GET /workspace/*",
    "GET /static/:version/:path{.+}",
    "GET /client-metadata.json",
    "GET /healthz",
    "GET /readyz",
    "GET /api/auth/status",
    "GET /api/auth/oidc/login",
    "GET /.well-known/oauth-protected-resource/*",
    "GET /.well-known/oauth-authorization-server/*",
    "GET /.well-known/openid-configuration",
    "GET /oauth/jwks",
    "GET /oauth/authorize",
    "POST /oauth/register",
  ],
  /** The handler verifies a secret in the request, and calls `authorize` if it then serves a resource. */
  secret: [
    "GET /metrics",
    "POST /api/auth/setup",
    "POST /api/auth/login",
    "POST /api/auth/logout",
    "POST /api/auth/link",
    "POST /api/auth/link/check",
    "GET /api/auth/oidc/callback",
    "POST /oauth/token",
    "POST /oauth/revoke",
    "GET /frames/:namespace/:ticket/*",
    "ALL /webhooks/*",
  ],
};

/** Every route under this path has the decision `admin`. */
export const ADMIN_PATH_PREFIX = "/api/admin/";

/** For the routes of an authenticated caller. */
export const API_ROUTES = {
  /** `applyRouteDecisions` refuses any other caller before the handler runs. */
  admin: [
    "GET /api/extensions",
    "POST /api/extensions/reload",
  ],
  /** The handler calls `authorize` for each resource that it serves or lists. */
  resource: [
    "GET /api/plugins",
    "GET /api/plugins/:path{.+}",
    "POST /api/plugins/:namespace/actions/:name",
    "POST /api/plugins/:namespace/ticket",
    "GET /api/connections",
    "PUT /api/connections/:name",
    "DELETE /api/connections/:name",
    "POST /api/connections/:name/consent",
    "GET /api/connections/:name/authorize",
    "GET /api/connections/:name",
    "GET /api/tools",
    "POST /api/tools/:name",
    "GET /api/webhooks",
    "POST /api/webhooks/:plugin/:name/rotate",
    "ALL /mcp",
    "ALL /mcp/",
    "ALL /mcp/:agent",
    "GET /api/agent",
    "POST /api/threads/:id/runs",
  ],
  /** The handler reads or changes only the caller's own data. */
  owner: [
    "GET /api/auth/me",
    "GET /api/usage",
    "GET /api/auth/token-policy",
    "POST /api/auth/password",
    "GET /api/auth/tokens",
    "POST /api/auth/tokens",
    "DELETE /api/auth/tokens/:id{[0-9a-f-]+}",
    "GET /api/oauth/consent",
    "POST /api/oauth/consent",
    "GET /api/oauth/grants",
    "DELETE /api/oauth/grants/:id{[0-9a-f-]+}",
    "GET /api/threads",
    "POST /api/threads",
    "GET /api/threads/:id",
    "PATCH /api/threads/:id",
    "DELETE /api/threads/:id",
    "GET /api/threads/:id/events",
    "POST /api/threads/:id/cancel",
    "GET /api/threads/:id/export",
    "GET /api/threads/:id/versions/:version",
    "POST /api/threads/:id/versions/:version/restore",
    "GET /api/threads/:id/files",
    "POST /api/threads/:id/files",
    "DELETE /api/threads/:id/files",
    "GET /api/threads/:id/files/content",
    "POST /api/threads/:id/approvals/:approval",
  ],
  /** The response is the same for every caller and parameter. */
  constant: [
    "PUT /api/plugins/:namespace/actions/:name",
    "PATCH /api/plugins/:namespace/actions/:name",
    "DELETE /api/plugins/:namespace/actions/:name",
    "OPTIONS /api/plugins/:namespace/actions/:name",
  ],
};
