import type { GatewayConfig } from "../protocol/deployment.ts";
import type { RecordingLog } from "../lib/log/recent_lines.ts";
import type { Authorize } from "./authorization/authorize.ts";
import type { Events } from "./events/types.ts";
import type { CatalogSource } from "./plugins/catalog.ts";
import type { MonitoredDatabase } from "../storage/health.ts";
import type { EgressApi } from "../protocol/ipc/egress.ts";

/** The dependencies that the gateway's components share. */
export interface Services {
  config: GatewayConfig;
  db: MonitoredDatabase;
  registry: CatalogSource;
  log: RecordingLog;
  events: Events;
  authorize: Authorize;
  egress: EgressApi;
}
