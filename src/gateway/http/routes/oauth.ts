/** The authorization server of `/mcp`. The modules that use the OAuth library are imported on first use. */
import type { Context, Hono } from "hono";
import * as z from "zod";
import { AUTHORIZE_PATH, type GrantListing } from "../../../protocol/http/oauth.ts";
import { deleteGrant, type GrantRow, listGrants } from "../../../storage/oauth/grants.ts";
import { FORM_STRING, readForm } from "../../accounts/form.ts";
import { describeClient } from "../../oauth/client_metadata.ts";
import { addMetadataRoutes } from "../../oauth/metadata.ts";
import { registerClient } from "../../oauth/registration.ts";
import { createClientAddressResolver } from "../edge/client_address.ts";
import { getBaseUrl } from "../edge/site.ts";
import type { ApiEnv, OpenEnv, RouteServices } from "../env.ts";
import { createJsonResponse, HttpError } from "../responses.ts";
import type { RenderPage } from "./workspace.ts";

const DECISION_FORM = z.object({ query: FORM_STRING, approved: z.boolean('"approved" must be a boolean.') });

const importAuthorization = () => import("../../oauth/authorization.ts");
const importTokenEndpoint = () => import("../../oauth/token_endpoint.ts");

function toGrantListing(row: GrantRow): GrantListing {
  return {
    id: row.id,
    ...describeClient({ id: row.client_id, name: row.client_name }, row.redirect_uri, row.agent),
    created_at: new Date(row.created_at).toISOString(),
    refreshed_at: new Date(row.refreshed_at).toISOString(),
  };
}

export function addOAuthRoutes(
  open: Hono<OpenEnv>,
  api: Hono<ApiEnv>,
  services: RouteServices,
  renderPage: RenderPage,
): void {
  const { db, auth, bodyReader, config: { server } } = services;
  const getClientAddress = createClientAddressResolver(server.trustedProxies);

  addMetadataRoutes(open, server);
  open.get(AUTHORIZE_PATH, () => {
    const page = renderPage(200);
    // A client may open this page as a popup, whose callback needs its opener.
    page.headers.delete("cross-origin-opener-policy");
    return page;
  });
  open.post(
    "/oauth/register",
    ({ req, env }) => registerClient(services, req.raw, getClientAddress(req.raw, env.info)),
  );
  open.post(
    "/oauth/token",
    async ({ req, env }) => (await importTokenEndpoint()).exchangeToken(services, req.raw, env.requestId),
  );
  open.post(
    "/oauth/revoke",
    async ({ req, env }) => (await importTokenEndpoint()).revokeToken(services, req.raw, env.requestId),
  );

  async function parseRequest({ env, req }: Context<ApiEnv>, query: string) {
    // A grant made with a leaked token would remain valid after that token is revoked.
    if (!env.caller.loginId) throw new HttpError(403, "A token cannot authorize a client. Sign in.");
    const { parseAuthorizationRequest } = await importAuthorization();
    return parseAuthorizationRequest(services, getBaseUrl(server, req.raw), new URLSearchParams(query));
  }

  api.get("/api/oauth/consent", async (c) => {
    const request = await parseRequest(c, new URL(c.req.url).search);
    return createJsonResponse((await importAuthorization()).toConsentRequest(request));
  });

  api.post("/api/oauth/consent", async (c) => {
    const { query, approved } = await readForm(bodyReader, c.req.raw, DECISION_FORM);
    const request = await parseRequest(c, query);
    const { applyDecision } = await importAuthorization();
    return createJsonResponse({ redirect_to: await applyDecision(services, c.env, request, approved) });
  });

  api.get("/api/oauth/grants", async ({ env: { caller } }) => {
    const grants = await listGrants(db, caller.principal.userId, Date.now());
    return createJsonResponse(grants.map(toGrantListing));
  });

  api.delete("/api/oauth/grants/:id{[0-9a-f-]+}", async ({ env: { caller, requestId }, req }) => {
    const grants = await listGrants(db, caller.principal.userId, Date.now());
    const grant = grants.find(({ id }) => id === req.param("id"));
    if (!grant || !await deleteGrant(db, grant, "user", requestId)) {
      throw new HttpError(404, "Grant not found.");
    }
    auth.clearCache();
    return createJsonResponse({ ok: true });
  });
}
