import { createHash, timingSafeEqual } from "node:crypto";
import type { Hono } from "hono";
import type { LauncherApi } from "../../../protocol/ipc/control.ts";
import type { PluginRegistry } from "../../plugins/registry.ts";
import type { OpenEnv } from "../env.ts";
import { renderMetrics } from "../../telemetry/prometheus.ts";
import { createErrorResponse, createJsonResponse } from "../responses.ts";
import type { Services } from "../../services.ts";

const hashText = (text: string) => createHash("sha256").update(text).digest();

export function addHealthRoutes(
  open: Hono<OpenEnv>,
  { config, db, events, registry }: Services & { registry: PluginRegistry },
  launcher: LauncherApi,
) {
  // The gateway listens only once plugins have loaded.
  open.get("/healthz", () => createJsonResponse({ status: "ok" }));

  open.get("/readyz", async () => {
    await db.checkHealth();
    const isUnready = registry.catalog.missingGuards.length > 0 ||
      registry.plugins.some(({ spec, version }) =>
        spec.required && (!version || version.state === "restarting" && version.restartError !== null)
      );
    // The route is unauthenticated, so the response names no plugin.
    return isUnready
      ? createErrorResponse(503, "A required plugin or middleware is not running.")
      : createJsonResponse({ status: "ready" });
  });

  const { metricsToken } = config.server;
  open.get("/metrics", async (c) => {
    if (!metricsToken) {
      return createErrorResponse(404, "Metrics are off. Set server.metrics_token to turn them on.");
    }
    if (!timingSafeEqual(hashText(c.req.header("authorization") ?? ""), hashText(`Bearer ${metricsToken}`))) {
      return createErrorResponse(401, "Authentication required.", { "www-authenticate": "Bearer" });
    }
    return new Response(renderMetrics(registry.plugins, await launcher.listProcesses(), events.metrics), {
      headers: { "content-type": "text/plain; version=0.0.4; charset=utf-8", "cache-control": "no-store" },
    });
  });
}
