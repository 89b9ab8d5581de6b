import type { LoadReport } from "../../protocol/ipc/control.ts";
import type { GatewayEvent } from "./types.ts";

/** A refused config has no `report`. Its error is not recorded, because it may quote the file. */
export function createReloadEvent(report?: LoadReport): GatewayEvent {
  const event = { type: "config.reload", via: "command" } as const;
  if (!report) return { ...event, outcome: "failed" };
  const { loaded, removed, failed } = report;
  const changes = Object.entries({ failed: failed.map(({ name }) => name), loaded, removed })
    .flatMap(([change, names]) => names.length > 0 ? `${change}: ${names.join(", ")}` : []);
  return { ...event, outcome: failed.length > 0 ? "partial" : "ok", detail: changes.join("; ") || undefined };
}
