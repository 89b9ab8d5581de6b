/** The caller's connections. No response contains a credential. */
import type { Context, Hono } from "hono";
import * as z from "zod";
import { getConnectionState, getCredentialId } from "../../../protocol/credentials.ts";
import {
  type ConnectionListing,
  CONNECTIONS_PAGE_PATH,
  getCredentialError,
} from "../../../protocol/http/connections.ts";
import { buildClientMetadata, CLIENT_METADATA_PATH } from "../../../protocol/mcp_authorization.ts";
import type { Principal } from "../../../sdk/types/plugin_api.ts";
import { listCredentials } from "../../../storage/connections/credentials.ts";
import { saveFlow, takeFlow } from "../../../storage/connections/flows.ts";
import { getRequestActor } from "../../accounts/event_actor.ts";
import { FORM_STRING, readForm } from "../../accounts/form.ts";
import { resolveNextUrl } from "../../accounts/oidc/next_url.ts";
import type { Connection, Connections } from "../../connections/connections.ts";
import { getBaseUrl } from "../edge/site.ts";
import type { ApiEnv, OpenEnv, RouteServices } from "../env.ts";
import { createRedirect } from "../redirect.ts";
import { createErrorResponse, createJsonResponse, createUnauthorizedError, HttpError } from "../responses.ts";
import type { RenderPage } from "./workspace.ts";

export const CALLBACK_PATH = "/api/connections/callback";
const EXPIRED_FLOW =
  "This authorization took too long, was completed already, or began in another browser or login. Start again.";
const INVALID_ORIGINS = '"origins" must be an array of the origins to agree to.';
const SECRET_FORM = z.object({ value: FORM_STRING.trim() });
const CONSENT_FORM = z.object({
  origins: z.array(z.string(INVALID_ORIGINS), INVALID_ORIGINS).min(1, INVALID_ORIGINS),
});

type Bindings = ApiEnv["Bindings"];

const getLoginId = ({ caller }: Bindings) => caller.loginId ?? caller.tokenId ?? "";

export function addConnectionRoutes(
  open: Hono<OpenEnv>,
  api: Hono<ApiEnv>,
  services: RouteServices,
  manager: Connections,
  renderPage: RenderPage,
): void {
  const { db, authorize, bodyReader, config: { server } } = services;
  const { getChallenge } = manager.remoteAuthorization;
  const clientMetadataUrl = server.publicUrl?.startsWith("https:")
    ? server.publicUrl + CLIENT_METADATA_PATH
    : undefined;
  const toResource = (
    { name, scope, plugins }: Connection,
  ) => ({ kind: "connection", name, scope, plugins } as const);

  /** Throws unless the caller may change the credential of the connection `name`. */
  function requireConnection(env: Bindings, name: string) {
    const { caller: { principal }, requestId } = env;
    const connection = manager.findConnection(name);
    if (!connection || !authorize(principal, "use", toResource(connection), requestId)) {
      throw new HttpError(404, "Connection not found.");
    }
    if (!authorize(principal, "manage", toResource(connection), requestId)) {
      throw new HttpError(403, "Only an administrator can change a shared connection.");
    }
    if (connection.hasConfiguredValue) {
      throw new HttpError(
        409,
        `The credential of "${name}" is set in the config, as connections.${name}.value.`,
      );
    }
    return { connection, id: getCredentialId(connection, principal.userId), actor: getRequestActor(env) };
  }

  async function buildListings(principal: Principal, connections: readonly Connection[]) {
    const credentials = connections.length > 0 ? await listCredentials(db, principal.userId) : [];
    const isKeyValid = credentials.length === 0 || await manager.isKeyValid();
    return connections.map((connection): ConnectionListing => {
      const { name, title, scope, type, origins, hasConfiguredValue } = connection;
      const { owner } = getCredentialId(connection, principal.userId);
      const stored = credentials.find((each) =>
        !hasConfiguredValue && each.connection === name && each.owner === owner
      );
      const state = hasConfiguredValue ? "connected" : getConnectionState(stored, connection, isKeyValid);
      return {
        name,
        title,
        scope,
        type,
        connected: state === "connected",
        state,
        plugins: connection.plugins.filter((name) => authorize(principal, "list", { kind: "plugin", name })),
        origins,
        pending_origins: stored && !connection.isImplicit
          ? origins.filter((origin) => !stored.origins.includes(origin))
          : [],
        editable: !hasConfiguredValue && (scope === "per_user" || principal.isAdmin),
        updated_at: stored ? new Date(stored.updatedAt).toISOString() : null,
      };
    });
  }

  const createListingResponse = async ({ caller }: Bindings, connection: Connection) =>
    createJsonResponse((await buildListings(caller.principal, [connection]))[0]);

  /** A browser navigates to these routes, so their errors are pages. `page.backUrl` is the page's link. */
  function addPageRoute(
    path: string,
    handler: (c: Context<ApiEnv>, page: { backUrl: string }) => Promise<Response>,
  ) {
    api.get(path, async (c) => {
      const page = { backUrl: getBaseUrl(server, c.req.raw) + CONNECTIONS_PAGE_PATH };
      try {
        return await handler(c, page);
      } catch (error) {
        if (!(error instanceof HttpError)) throw error;
        const { status, message: detail } = error;
        return renderPage(status, { connectionFailure: { status, detail, backUrl: page.backUrl } });
      }
    });
  }

  api.get("/api/connections", async ({ env: { caller: { principal } } }) => {
    const visible = manager.listConnections().filter((each) =>
      authorize(principal, "list", toResource(each))
    );
    const listings = await buildListings(principal, visible);
    // A remote server that has never asked for authorization has nothing to connect.
    return createJsonResponse(
      listings.filter(({ name, updated_at }, index) =>
        !visible[index]!.isImplicit || updated_at || getChallenge(name)
      ),
    );
  });

  open.get(
    CLIENT_METADATA_PATH,
    () =>
      clientMetadataUrl
        ? createJsonResponse({
          client_id: clientMetadataUrl,
          ...buildClientMetadata(server.publicUrl + CALLBACK_PATH),
        })
        : createErrorResponse(404, "Not found."),
  );

  api.put("/api/connections/:name", async ({ env, req }) => {
    const { connection, id, actor } = requireConnection(env, req.param("name"));
    if (connection.type === "oauth2") {
      throw new HttpError(
        422,
        `"${connection.name}" uses OAuth. Open /api/connections/${connection.name}/authorize in a browser.`,
      );
    }
    const { value } = await readForm(bodyReader, req.raw, SECRET_FORM);
    const errorMessage = getCredentialError(value);
    if (errorMessage) throw new HttpError(422, errorMessage);
    await manager.saveSecret(id, actor, value);
    return await createListingResponse(env, connection);
  });

  api.delete("/api/connections/:name", async ({ env, req }) => {
    const { connection, id, actor } = requireConnection(env, req.param("name"));
    await manager.removeCredential(id, actor);
    return await createListingResponse(env, connection);
  });

  // The caller names the origins, so that one added since the listing was shown is not agreed to.
  api.post("/api/connections/:name/consent", async ({ env, req }) => {
    const { connection, id, actor } = requireConnection(env, req.param("name"));
    if (connection.isImplicit) {
      throw new HttpError(409, `A token of "${connection.name}" is valid for one server. Reconnect it.`);
    }
    const { origins } = await readForm(bodyReader, req.raw, CONSENT_FORM);
    if (!origins.every((origin) => connection.origins.includes(origin))) {
      throw new HttpError(422, `"origins" may contain only ${connection.origins.join(", ")}.`);
    }
    await manager.addOrigins(id, actor, origins);
    return await createListingResponse(env, connection);
  });

  addPageRoute("/api/connections/:name/authorize", async (c, page) => {
    const { connection, id, actor } = requireConnection(c.env, c.req.param("name")!);
    // A provider may approve without a prompt, so another site's link could otherwise agree to new origins.
    if (connection.type !== "oauth2" || c.req.header("sec-fetch-site") === "cross-site") {
      return createRedirect(`${page.backUrl}?connect=${connection.name}`);
    }
    const base = getBaseUrl(server, c.req.raw);
    const nextUrl = page.backUrl = resolveNextUrl(
      base,
      server.corsOrigins,
      c.req.query("next") || page.backUrl,
    );
    const { url, state, secrets } = await manager.startAuthorization(id, actor, {
      redirectUri: base + CALLBACK_PATH,
      clientMetadataUrl,
      challenge: getChallenge(connection.name),
    });
    const flow = { connection: connection.name, nextUrl, secrets };
    if (!await saveFlow(db, c.env.caller.principal.userId, { state, loginId: getLoginId(c.env) }, flow)) {
      throw createUnauthorizedError();
    }
    return createRedirect(url);
  });

  // The router cannot have a literal segment beside `:name`.
  addPageRoute("/api/connections/:name", async (c, page) => {
    if (c.env.path !== CALLBACK_PATH) return createErrorResponse(404, "Not found.");
    const flow = await takeFlow(db, { state: c.req.query("state") ?? "", loginId: getLoginId(c.env) });
    if (!flow) throw new HttpError(400, EXPIRED_FLOW);
    page.backUrl = flow.nextUrl;
    const { id, actor } = requireConnection(c.env, flow.connection);
    await manager.completeAuthorization(id, actor, flow.secrets, new URL(c.req.url).search);
    return createRedirect(flow.nextUrl);
  });
}
