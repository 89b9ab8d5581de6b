/** Entry point of a child process of `bulkhead events`, `usage` and `plugins`. It may access the database only. */
import { escapeControlCharacters } from "../../lib/text/escape.ts";
import { formatTable } from "../../lib/text/table.ts";
import type { NewEvent } from "../../protocol/events.ts";
import { EVENT_FIELDS, type EventPage, type EventQuery } from "../../protocol/http/events.ts";
import type { UsageItem, UsageQuery } from "../../protocol/http/usage.ts";
import { buildEventInsert } from "../../storage/events/insert_events.ts";
import { listEvents } from "../../storage/events/list_events.ts";
import { listUsage } from "../../storage/events/list_usage.ts";
import { serveStorageTask } from "./serve_task.ts";

export type EventsRequest =
  | { action: "record"; event: NewEvent }
  | { action: "list_events"; query: EventQuery; json: boolean }
  | { action: "list_usage"; query: UsageQuery; json: boolean };

/** `JSON.stringify` leaves C1 controls, which a terminal interprets. */
const formatJson = (value: unknown) => escapeControlCharacters(JSON.stringify(value));

/** An event's text may come from a client, and must not forge a row. */
const formatCell = (text: string | null) => (text ?? "-").replace(/[\t\n]/g, " ");

function printEvents({ items, cursor }: EventPage): void {
  const heading = EVENT_FIELDS.map((field) => field.toUpperCase());
  console.log(
    formatTable([heading, ...items.map((item) => EVENT_FIELDS.map((field) => formatCell(item[field])))]),
  );
  if (cursor) console.error(`There are older events. To list them, add --cursor ${cursor}`);
}

function printUsage(items: UsageItem[], { by }: UsageQuery): void {
  const heading = [
    by.toUpperCase(),
    "INPUT",
    "CACHED",
    "OUTPUT",
    "ESTIMATED",
    "COST",
    "TOOL CALLS",
    "ACTION CALLS",
  ];
  const rows = items.map((item) =>
    [
      formatCell(item.key),
      item.input_tokens,
      item.cached_tokens,
      item.output_tokens,
      item.estimated_tokens,
      item.cost.toFixed(4),
      item.tool_calls,
      item.action_calls,
    ].map(String)
  );
  console.log(formatTable([heading, ...rows]));
}

await serveStorageTask<EventsRequest>(async (db, request) => {
  if (request.action === "record") {
    await db.write([buildEventInsert(request.event)]);
  } else if (request.action === "list_events") {
    const page = await listEvents(db, request.query);
    if (request.json) console.log(formatJson(page));
    else printEvents(page);
  } else {
    const items = await listUsage(db, request.query);
    if (request.json) console.log(formatJson({ items }));
    else printUsage(items, request.query);
  }
});
