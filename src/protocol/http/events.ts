/** The query and the body of `/api/admin/events`, which `bulkhead events` shares. */

export interface StoredEvent {
  /** ISO 8601, in UTC. */
  time: string;
  type: string;
  /** The actor's username at that time. */
  user: string | null;
  plugin: string | null;
  target: string | null;
  outcome: string;
  detail: string | null;
  via: string | null;
  request_id: string | null;
}

/** The columns of a table or a CSV file of events. */
export const EVENT_FIELDS = [
  "time",
  "type",
  "user",
  "plugin",
  "target",
  "outcome",
  "detail",
  "via",
  "request_id",
] as const;

export interface EventPage {
  /** Newest first. */
  items: StoredEvent[];
  /** Selects the next page. `null` on the last one. */
  cursor: string | null;
}

export interface EventQuery {
  user?: string;
  type?: string;
  plugin?: string;
  /** Unix milliseconds, inclusive. */
  since?: number;
  /** Unix milliseconds, exclusive. */
  until?: number;
  cursor?: string;
  limit: number;
}
