import type { Hono } from "hono";
import { SYSTEM_CLOCK as clock } from "../../../lib/async/clock.ts";
import type { Connections } from "../../connections/connections.ts";
import { Scheduler } from "../../triggers/scheduler.ts";
import { createTriggerCaller } from "../../triggers/trigger_caller.ts";
import type { ApiEnv, OpenEnv, RouteServices } from "../env.ts";
import { addScheduleRoutes } from "./schedules.ts";
import { addWebhookDeliveryRoute, addWebhookRoutes } from "./webhooks.ts";

/** Adds the routes of webhooks and schedules, and runs the schedules until the result is stopped. */
export function startTriggers(
  open: Hono<OpenEnv>,
  api: Hono<ApiEnv>,
  services: RouteServices & { connections: Connections },
): Pick<Scheduler, "stop"> {
  const triggerCaller = createTriggerCaller(services, clock);
  const scheduler = new Scheduler(services.registry, {
    ...services,
    clock,
    getWallTime: Date.now,
    triggerCaller,
    isPerUserConnection: (name) => services.connections.findConnection(name)?.scope === "per_user",
  });
  addScheduleRoutes(api, services, scheduler);
  addWebhookRoutes(api, services);
  addWebhookDeliveryRoute(open, services, triggerCaller, clock);
  return scheduler;
}
