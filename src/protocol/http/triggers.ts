/** The bodies of `GET /api/webhooks` and `GET /api/admin/schedules`. Times are ISO 8601. */
import type { ScheduleInfo, TriggerInfo } from "../registration/types.ts";

export interface WebhookListing extends TriggerInfo {
  plugin: string;
  url: string;
}

/** `failed`: at least one call failed. `interrupted`: its replica stopped, or lost the database. */
export type ScheduleOutcome = "ok" | "failed" | "interrupted";

export interface ScheduleRunListing {
  started_at: string;
  finished_at: string | null;
  /** `null` while it runs. */
  outcome: ScheduleOutcome | null;
  /** One call for `scope: shared`, and otherwise one for each user. */
  call_count: number;
  failure_count: number;
}

export interface ScheduleListing extends ScheduleInfo {
  plugin: string;
  running: boolean;
  /** In the past while an occurrence waits for the previous run. */
  next_run_at: string | null;
  last_run: ScheduleRunListing | null;
}
