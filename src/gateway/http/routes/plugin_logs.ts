import type { Hono } from "hono";
import type { LauncherApi } from "../../../protocol/ipc/control.ts";
import type { PluginRegistry } from "../../plugins/registry.ts";
import type { Services } from "../../services.ts";
import type { ApiEnv } from "../env.ts";
import { createErrorResponse, createJsonResponse } from "../responses.ts";

/** A plugin's recent log lines: its output, which the launcher reads, and its failures, which the gateway logs. */
export function addPluginLogRoute(
  api: Hono<ApiEnv>,
  { registry, log }: Services & { registry: PluginRegistry },
  launcher: LauncherApi,
): void {
  // The name is a query parameter, because that of a loose extension may contain a slash.
  api.get("/api/admin/logs", async (c) => {
    const name = registry.plugins.find(({ spec }) => spec.name === c.req.query("plugin"))?.spec.name;
    if (name === undefined) return createErrorResponse(404, '"plugin" must be the name of a plugin.');
    const lines = [...await launcher.listRecentLines(name), ...log.listRecentLines(name)];
    return createJsonResponse(
      lines.sort((a, b) => Date.parse(a.time) - Date.parse(b.time)),
    );
  });
}
