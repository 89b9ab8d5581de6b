import type { Handler, Hono } from "hono";
import type { RouterRoute } from "hono/types";
import type { ApiEnv } from "../http/env.ts";
import { createErrorResponse } from "../http/responses.ts";
import type { Authorize } from "./authorize.ts";
import { ADMIN_PATH_PREFIX, API_ROUTES, OPEN_ROUTES } from "./route_decisions.ts";

const formatRoute = ({ method, path }: RouterRoute) => `${method} ${path}`;

const isAdminRoute = (route: RouterRoute) =>
  route.path.startsWith(ADMIN_PATH_PREFIX) || API_ROUTES.admin.includes(formatRoute(route));

export function assertRoutesDecided(openRoutes: RouterRoute[], apiRoutes: RouterRoute[]): void {
  const omitDecided = (routes: RouterRoute[], table: Record<string, string[]>) =>
    routes.map(formatRoute).filter((route) => !Object.values(table).some((list) => list.includes(route)));
  const undecided = [
    ...omitDecided(openRoutes, OPEN_ROUTES),
    ...omitDecided(apiRoutes.filter((route) => !isAdminRoute(route)), API_ROUTES),
  ];
  if (undecided.length > 0) {
    throw new Error(
      `These routes have no access decision; add them to route_decisions.ts: ${undecided.join(", ")}`,
    );
  }
}

/** Registers `routes` on `app`, each `admin` route behind its check. */
export function applyRouteDecisions(app: Hono<ApiEnv>, routes: RouterRoute[], authorize: Authorize): void {
  for (const route of routes) {
    const resource = { kind: "administration", name: formatRoute(route) } as const;
    const handleIfAdmin: Handler<ApiEnv> = (c, next) =>
      authorize(c.env.caller.principal, "manage", resource, c.env.requestId)
        ? route.handler(c, next)
        : createErrorResponse(403, "Only an administrator may see this.");
    app.on(route.method, route.path, isAdminRoute(route) ? handleIfAdmin : route.handler);
  }
}
