import { type Context, Hono } from "hono";
import { RegExpRouter } from "hono/router/reg-exp-router";
import { SYSTEM_CLOCK } from "../../lib/async/clock.ts";
import { AccountError } from "../../protocol/http/account_errors.ts";
import type { LauncherApi } from "../../protocol/ipc/control.ts";
import { getSigningKey } from "../../storage/signing_keys.ts";
import { createAuth } from "../accounts/auth.ts";
import { createAccountErrorResponse } from "../accounts/error_response.ts";
import { createHashQueue } from "../accounts/hash_queue.ts";
import { applyRouteDecisions, assertRoutesDecided } from "../authorization/apply_route_decisions.ts";
import type { Connections } from "../connections/connections.ts";
import { createModelHooks } from "../middleware/model_hooks.ts";
import { withAccessTokens } from "../oauth/access_tokens.ts";
import type { PluginRegistry } from "../plugins/registry.ts";
import { reportError } from "../report_error.ts";
import { createRunManager } from "../runs/run_manager.ts";
import type { Services } from "../services.ts";
import { createToolDispatcher } from "../tools/tool_dispatcher.ts";
import { createBodyReader } from "./body.ts";
import { createEdge, ROUTING } from "./edge/edge.ts";
import type { ApiEnv, OpenEnv } from "./env.ts";
import { createErrorResponse, HttpError } from "./responses.ts";
import { addAdminUserRoutes } from "./routes/admin_users.ts";
import { addConnectionRoutes } from "./routes/connections.ts";
import { addExtensionRoutes } from "./routes/extensions.ts";
import { addHealthRoutes } from "./routes/health.ts";
import { addIframeRoutes } from "./routes/iframes.ts";
import { addMcpRoutes } from "./routes/mcp.ts";
import { addOAuthRoutes } from "./routes/oauth.ts";
import { addOidcRoutes } from "./routes/oidc.ts";
import { addPasswordLinkRoutes } from "./routes/password_links.ts";
import { addPasswordRoutes } from "./routes/passwords.ts";
import { addPluginLogRoute } from "./routes/plugin_logs.ts";
import { addPluginRoutes } from "./routes/plugins.ts";
import { addReportRoutes } from "./routes/reports.ts";
import { addSessionRoutes } from "./routes/sessions.ts";
import { addSetupRoutes } from "./routes/setup.ts";
import { addThreadRoutes } from "./routes/threads.ts";
import { addTokenRoutes } from "./routes/tokens.ts";
import { addToolRoutes } from "./routes/tools.ts";
import { startTriggers } from "./routes/triggers.ts";
import { addWorkspaceRoutes } from "./routes/workspace.ts";

/**
 * Registers the routes on two Hono apps. The edge passes a request to `api` only with an authenticated caller, so no
 * route in it can omit authentication.
 */
export async function createApp(
  services: Services & { registry: PluginRegistry; connections: Connections },
  launcher: LauncherApi,
) {
  const { config, db, log } = services;
  const open = new Hono<OpenEnv>(ROUTING);
  const api = new Hono<ApiEnv>();
  // Overlapping routes throw. The default router would fall back to a trie, which costs an action 15% more.
  const authorizedApi = new Hono<ApiEnv>({ ...ROUTING, router: new RegExpRouter() });

  function toErrorResponse(error: unknown, requestId: string): Response {
    if (error instanceof HttpError) return createErrorResponse(error.status, error.message, error.headers);
    if (error instanceof AccountError) return createAccountErrorResponse(error);
    const { kind, message } = reportError(error, log, "request failed", requestId);
    return createErrorResponse(kind === "internal" ? 500 : 503, message);
  }
  const onError = (error: unknown, c: Context<OpenEnv> | Context<ApiEnv>) =>
    toErrorResponse(error, c.env.requestId);
  const handleNotFound = () => createErrorResponse(404, "Not found.");
  open.onError(onError);
  authorizedApi.onError(onError).notFound(handleNotFound);

  const auth = withAccessTokens(await createAuth(services), db);
  const toolDispatcher = createToolDispatcher(services);
  const hooks = createModelHooks(services);
  const runs = createRunManager({ ...services, toolDispatcher, hooks, clock: SYSTEM_CLOCK });
  const routeServices = { ...services, auth, bodyReader: createBodyReader(SYSTEM_CLOCK) };

  const renderPage = addWorkspaceRoutes(open, services);
  if (!config.terminal) {
    const authServices = {
      ...routeServices,
      hashQueue: createHashQueue(),
      cookieKey: await getSigningKey(db, "cookies"),
    };
    addSetupRoutes(open, authServices);
    addPasswordRoutes(open, api, authServices);
    addPasswordLinkRoutes(open, authServices);
    addAdminUserRoutes(api, authServices, launcher);
    addSessionRoutes(open, api, authServices);
    addTokenRoutes(api, authServices);
    addOidcRoutes(open, authServices, renderPage);
    addOAuthRoutes(open, api, routeServices, renderPage);
  }
  addConnectionRoutes(open, api, routeServices, services.connections, renderPage);
  addPluginRoutes(api, routeServices);
  addToolRoutes(api, routeServices, toolDispatcher);
  const mcpShutdown = new AbortController();
  addMcpRoutes(api, {
    ...routeServices,
    toolDispatcher,
    clock: SYSTEM_CLOCK,
    shutdownSignal: mcpShutdown.signal,
  });
  addThreadRoutes(api, routeServices, runs);
  addExtensionRoutes(api, routeServices, launcher);
  addPluginLogRoute(api, services, launcher);
  addReportRoutes(api, services);
  addIframeRoutes(open, api, routeServices);
  addHealthRoutes(open, services, launcher);
  // `chat`, and the dry run of `check` or an install, run no schedule.
  const triggers = config.terminal ? undefined : startTriggers(open, api, routeServices);

  assertRoutesDecided(open.routes, api.routes);
  applyRouteDecisions(authorizedApi, api.routes, services.authorize);
  return {
    handle: createEdge({ config, log, auth, open, api: authorizedApi, toErrorResponse }),
    auth,
    runs,
    triggers,
    closeMcpStreams: () => mcpShutdown.abort(),
  };
}
