/** The event log and usage. `applyRouteDecisions` restricts the routes under `/api/admin/` to admins. */
import type { Hono } from "hono";
import { formatCsvLine } from "../../../lib/text/csv.ts";
import { EVENT_FIELDS, type EventPage, type EventQuery } from "../../../protocol/http/events.ts";
import {
  MAX_PAGE_SIZE,
  parseEventQuery,
  parseTimeRange,
  parseUsageQuery,
  QueryError,
  type QueryParameters,
} from "../../../protocol/http/report_queries.ts";
import type { OwnUsage } from "../../../protocol/http/usage.ts";
import type { Database } from "../../../storage/database.ts";
import { listEvents } from "../../../storage/events/list_events.ts";
import { listDailyUsage, listUsage } from "../../../storage/events/list_usage.ts";
import { getBudgetStatus } from "../../events/budgets.ts";
import type { Services } from "../../services.ts";
import type { ApiEnv } from "../env.ts";
import { createJsonResponse, HttpError, JSON_HEADERS } from "../responses.ts";

const CSV_HEADERS = {
  ...JSON_HEADERS,
  "content-type": "text/csv; charset=utf-8",
  "content-disposition": 'attachment; filename="events.csv"',
};

function parseQuery<Query>(
  parse: (parameters: QueryParameters, now: number) => Query,
  parameters: QueryParameters,
): Query {
  try {
    return parse(parameters, Date.now());
  } catch (error) {
    throw error instanceof QueryError ? new HttpError(422, error.message) : error;
  }
}

/** Reads a page only when the client has received the previous one. */
async function* encodeCsv(db: Database, query: EventQuery, firstPage: EventPage): AsyncGenerator<Uint8Array> {
  const encoder = new TextEncoder();
  // Without a byte order mark, Excel does not read the file as UTF-8.
  yield encoder.encode(`\uFEFF${formatCsvLine([...EVENT_FIELDS])}`);
  for (let page = firstPage;; page = await listEvents(db, { ...query, cursor: page.cursor })) {
    const lines = page.items.map((item) => formatCsvLine(EVENT_FIELDS.map((field) => item[field])));
    if (lines.length > 0) yield encoder.encode(lines.join(""));
    if (page.cursor === null) return;
  }
}

async function createCsvResponse(db: Database, query: EventQuery): Promise<Response> {
  // Read first, so that an outage is an error response and not an empty file.
  const firstPage = await listEvents(db, query);
  return new Response(ReadableStream.from(encodeCsv(db, query, firstPage)), { headers: CSV_HEADERS });
}

/** Each route first stores this replica's pending events, so that callers see their own calls. */
export function addReportRoutes(api: Hono<ApiEnv>, services: Services): void {
  const { db, events } = services;

  api.get("/api/admin/events", async (c) => {
    const query = parseQuery(parseEventQuery, c.req.query());
    const format = c.req.query("format") || "json";
    if (format !== "json" && format !== "csv") throw new HttpError(422, '"format" must be one of json, csv.');
    await events.flush();
    return format === "csv"
      ? await createCsvResponse(db, { ...query, limit: MAX_PAGE_SIZE })
      : createJsonResponse(await listEvents(db, query));
  });

  api.get("/api/admin/usage", async (c) => {
    const query = parseQuery(parseUsageQuery, c.req.query());
    await events.flush();
    return createJsonResponse({ items: await listUsage(db, query) });
  });

  api.get("/api/usage", async (c) => {
    const { principal } = c.env.caller;
    const range = parseQuery(parseTimeRange, c.req.query());
    await events.flush();
    const [items, budget] = await Promise.all([
      listDailyUsage(db, range, principal.userId),
      getBudgetStatus(services, principal),
    ]);
    return createJsonResponse({ items, budget } satisfies OwnUsage);
  });
}
