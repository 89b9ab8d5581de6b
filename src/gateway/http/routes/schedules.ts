import type { Hono } from "hono";
import type { Scheduler } from "../../triggers/scheduler.ts";
import type { ApiEnv, RouteServices } from "../env.ts";
import { createJsonResponse, HttpError } from "../responses.ts";

export function addScheduleRoutes(api: Hono<ApiEnv>, { events }: RouteServices, scheduler: Scheduler): void {
  api.get("/api/admin/schedules", async () => {
    return createJsonResponse(await scheduler.listSchedules());
  });

  api.post("/api/admin/schedules/:plugin/:name/run", async (c) => {
    const { plugin, name } = c.req.param();
    const result = await scheduler.runNow(plugin, name);
    if (result === "unknown") throw new HttpError(404, "No such schedule.");
    if (result === "running") {
      throw new HttpError(409, "The schedule is running. Try again when it has finished.");
    }
    const { caller: { principal: { userId } }, requestId } = c.env;
    events.emit({ type: "schedule.start", userId, plugin, target: name, via: "http", requestId });
    return createJsonResponse({ plugin, name, running: true }, 202);
  });
}
