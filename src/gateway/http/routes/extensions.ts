import type { Hono } from "hono";
import { getErrorMessage } from "../../../lib/errors.ts";
import { KIB } from "../../../lib/units.ts";
import type { LauncherApi } from "../../../protocol/ipc/control.ts";
import { listExtensionStatuses } from "../../plugins/extension_status.ts";
import type { PluginRegistry } from "../../plugins/registry.ts";
import type { ApiEnv, RouteServices } from "../env.ts";
import { createErrorResponse, createJsonResponse } from "../responses.ts";

export function addExtensionRoutes(
  api: Hono<ApiEnv>,
  { config, db, registry, bodyReader }: RouteServices & { registry: PluginRegistry },
  launcher: LauncherApi,
): void {
  api.get("/api/extensions", async () => {
    return createJsonResponse(await listExtensionStatuses(registry.plugins, launcher, db));
  });

  api.get("/api/admin/disabled-extensions", () => createJsonResponse(registry.catalog.disabledEntries));

  // On a server, no HTTP request may change which plugins run.
  if (!config.terminal) return;
  api.post("/api/extensions/reload", async (c) => {
    const { restart } = await bodyReader.readJsonObject(c.req.raw, KIB);
    return await launcher.reloadConfig(restart === true).then(
      createJsonResponse,
      (error) => createErrorResponse(422, getErrorMessage(error)),
    );
  });
}
