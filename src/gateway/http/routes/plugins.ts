import type { Hono } from "hono";
import type { Operation } from "../../../protocol/access/types.ts";
import { type CallFailure, type CallTarget, isTargetDisabled } from "../../../protocol/call.ts";
import { toActionError } from "../../../protocol/failure_text.ts";
import {
  listAccessKinds,
  type PluginListing,
  toPermissionListing,
} from "../../../protocol/http/plugin_listing.ts";
import { MAX_INPUT_BYTES } from "../../../protocol/limits.ts";
import { getSettings } from "../../../protocol/registration/settings.ts";
import type { Principal } from "../../../sdk/types/plugin_api.ts";
import { hasUser } from "../../../storage/accounts/users.ts";
import type { Catalog, LoadedContribution, Plugin } from "../../plugins/catalog.ts";
import { cachePerCatalog } from "../../plugins/catalog_cache.ts";
import type { ApiEnv, RouteServices } from "../env.ts";
import { assertSameViewer, createAssetResponse, PLUGIN_CODE_NOT_FOUND } from "../plugin_assets.ts";
import {
  createCallResultResponse,
  createErrorResponse,
  createJsonResponse,
  createUnauthorizedError,
} from "../responses.ts";

const ACTION_ROUTE = "/api/plugins/:namespace/actions/:name";
const ACTION_PATH_PATTERN = /^\/api\/plugins\/[^/]+\/actions\/[^/]+$/;
const NO_STORE = { "cache-control": "private, no-store" };

/** The URL path of one file of a contribution's browser code. */
function getAssetPath({ info: { namespace, frontend }, snapshot }: LoadedContribution, file: string): string {
  return frontend?.transport === "inline-v1"
    ? `/api/plugins/modules/${frontend.module}/${file}`
    : `/api/plugins/${namespace}/assets/${snapshot?.revision}/${file}`;
}

function indexActionsByPath({ contributions }: Catalog) {
  const byPath = new Map<string, { plugin: Plugin; target: CallTarget; eventTarget: string }>();
  for (const { plugin, info: { namespace: owner, actions } } of contributions.values()) {
    for (const name of actions) {
      byPath.set(`/api/plugins/${owner}/actions/${name}`, {
        plugin,
        target: { kind: "action", owner, name },
        eventTarget: `${owner}/${name}`,
      });
    }
  }
  return byPath;
}

function toPluginListing(contribution: LoadedContribution, viewer: Principal): PluginListing {
  const { plugin, info, snapshot } = contribution;
  const { namespace, title, description, frontend } = info;
  return {
    namespace,
    title,
    description,
    title_zh: info.titleZh,
    description_zh: info.descriptionZh,
    viewer_id: viewer.userId,
    module: frontend?.module ?? null,
    entry: snapshot && getAssetPath(contribution, snapshot.entry),
    transport: frontend?.transport ?? null,
    settings: getSettings(info, frontend?.publicFields ?? []),
    backend_actions: info.actions,
    plugin: plugin.spec.name,
    ui: plugin.spec.ui,
    access: listAccessKinds(plugin.spec.permissions),
    permissions: viewer.isAdmin ? toPermissionListing(plugin.spec.permissions) : null,
  };
}

function createFailureResponse(failure: CallFailure): Response {
  const [status, detail] = toActionError(failure);
  return failure.kind === "connection_required"
    ? createJsonResponse({ detail, connection: failure.connection }, status)
    : createErrorResponse(status, detail);
}

const createMethodError = () =>
  createErrorResponse(405, "Call a plugin action with POST.", { allow: "POST" });

export function addPluginRoutes(
  api: Hono<ApiEnv>,
  { db, events, registry, authorize, bodyReader }: RouteServices,
): void {
  const getActions = cachePerCatalog(registry, indexActionsByPath);
  const isPluginAllowed = (
    { spec }: Plugin,
    operation: Operation,
    { caller, requestId }: ApiEnv["Bindings"],
  ) => authorize(caller.principal, operation, { kind: "plugin", name: spec.name }, requestId);

  api.post(ACTION_ROUTE, async (c) => {
    const { caller: { principal }, requestId } = c.env;
    const request = c.req.raw;
    assertSameViewer(request, c.env.caller);
    const action = getActions().get(c.env.path);
    if (!action || !isPluginAllowed(action.plugin, "use", c.env)) {
      const contribution = registry.catalog.contributions.get(c.req.param("namespace"));
      const isInstalled = contribution && isPluginAllowed(contribution.plugin, "list", c.env);
      return createErrorResponse(
        404,
        isInstalled ? "Plugin action is not installed." : "Plugin is not installed.",
      );
    }
    if (isTargetDisabled(action.plugin.registration, action.target)) {
      return createFailureResponse({ kind: "disabled" });
    }
    // The sandbox parses the body, so that a costly one is charged to the plugin that it was sent to.
    const body = await bodyReader.readBytes(request, MAX_INPUT_BYTES, principal.userId);
    if (body === null) return createFailureResponse({ kind: "input_too_large" });
    const outcome = await action.plugin.call(action.target, body, { principal, requestId });
    events.emit({
      type: "action.call",
      userId: principal.userId,
      plugin: action.plugin.spec.name,
      target: action.eventTarget,
      outcome: outcome.ok ? "ok" : outcome.failure.kind,
      via: "http",
      requestId,
    });
    if (outcome.ok) return createCallResultResponse(outcome.json);
    // The store rejects the commits of a user who was removed during the call, which is not a plugin failure.
    if (outcome.failure.kind === "failed" && !await hasUser(db, principal.userId)) {
      throw createUnauthorizedError();
    }
    return createFailureResponse(outcome.failure);
  });

  api.get("/api/plugins", (c) => {
    const { principal } = c.env.caller;
    return createJsonResponse(
      [...registry.catalog.contributions.values()].filter(({ plugin }) =>
        isPluginAllowed(plugin, "list", c.env)
      ).map((each) => toPluginListing(each, principal)),
    );
  });

  api.get("/api/plugins/:path{.+}", ({ env }) => {
    const { path } = env;
    for (const contribution of registry.catalog.contributions.values()) {
      const prefix = getAssetPath(contribution, "");
      const asset = path.startsWith(prefix) && contribution.snapshot?.files.get(path.slice(prefix.length));
      if (asset && isPluginAllowed(contribution.plugin, "use", env)) {
        return createAssetResponse(
          asset,
          contribution.info.frontend?.transport === "inline-v1" ? NO_STORE : {},
        );
      }
    }
    // Checked after the assets, because the path of an inline module named "actions" has the same shape.
    return ACTION_PATH_PATTERN.test(path)
      ? createMethodError()
      : createErrorResponse(404, PLUGIN_CODE_NOT_FOUND);
  });
  // Not `all`: a POST would match two handlers, and a GET route would overlap the one above.
  api.on(["PUT", "PATCH", "DELETE", "OPTIONS"], ACTION_ROUTE, createMethodError);
}
