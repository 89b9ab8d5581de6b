/** What recording costs a call, and queries of a large event log. `BENCH_EVENTS` sets the number of events. */
import assert from "node:assert/strict";
import { cp } from "node:fs/promises";
import { join } from "node:path";
import { RETENTION_BATCH_ROWS } from "../../src/gateway/events/retention.ts";
import { buildRowSelect } from "../../src/storage/events/list_events.ts";
import { deleteExpiredEvents } from "../../src/storage/events/retention.ts";
import { ROOT } from "../support/server.ts";
import { addEvents, EVENT_SPAN_MS } from "./bulk_data.ts";
import { startCheckout } from "./bulkhead.ts";
import { DATABASES, startDeployment } from "./deployment.ts";
import { computeRatios, measureMedianMs, measureRounds, printReport, runWrk } from "./measure.ts";

const EVENT_COUNT = Number(Deno.env.get("BENCH_EVENTS") ?? 500_000);
const ARGUMENTS = { text: "lorem ipsum ".repeat(16) };

/** A copy of this checkout whose batches discard everything. The product has no option for that. */
async function copyWithoutRecording(cleanup) {
  const directory = await Deno.realPath(await Deno.makeTempDir({ prefix: "bulkhead-bench-" }));
  cleanup.defer(() => Deno.remove(directory, { recursive: true }));
  for (const name of ["main.ts", "deno.json", "deno.lock", "src", "static", "plugins"]) {
    await cp(join(ROOT, name), join(directory, name), { recursive: true });
  }
  await Deno.writeTextFile(
    join(directory, "src/gateway/events/event_batch.ts"),
    `export class EventBatch {
      acceptsTime() { return true; }
      addEvent() {}
      addUsage() {}
      buildStatements() { return []; }
    }`,
    { create: false },
  );
  return directory;
}

export async function benchRecording(cleanup) {
  const recording = await startCheckout(cleanup, ROOT);
  const baseline = await startCheckout(cleanup, await copyWithoutRecording(cleanup));
  const mcpCall = {
    jsonrpc: "2.0",
    id: 1,
    method: "tools/call",
    params: { name: "echo", arguments: ARGUMENTS },
  };
  const calls = [
    ["Action", "/api/plugins/bench/actions/echo", ARGUMENTS],
    ["HTTP tool call", "/api/tools/echo", ARGUMENTS],
    ["MCP tool call", "/mcp", mcpCall],
  ];
  for (const [title, path, body] of calls) {
    const createLoad = (server) => async () => {
      const user = server.as("alice");
      const headers = { accept: "application/json, text/event-stream", "mcp-protocol-version": "2025-11-25" };
      assert.match(JSON.stringify((await user.post(path, body, headers)).body), /lorem ipsum/);
      headers.authorization = `Bearer ${user.token}`;
      const rate = await runWrk({ url: server.url + path, headers, body: JSON.stringify(body) });
      // This stores the last batch, which would otherwise slow the other server's round.
      const { items } = (await user.get("/api/usage")).body;
      assert.equal(items.length > 0, server === recording);
      return rate;
    };
    const rates = await measureRounds({
      recorded: createLoad(recording),
      "not recorded": createLoad(baseline),
    });
    printReport(title, "calls/s", rates, [
      "recorded / not recorded",
      computeRatios(rates.recorded, rates["not recorded"]),
      "≥",
      0.9,
    ]);
  }
}

/** Returns the name of the index that a query of events uses. Throws unless it has exactly the filters. */
async function findQueryIndex(db, database, filters, endTime) {
  const { sql, params } = buildRowSelect(filters, endTime, 0);
  const rows = await db.read(`${database === "SQLite" ? "EXPLAIN QUERY PLAN" : "EXPLAIN"} ${sql}`, params);
  const plan = JSON.stringify(rows);
  const filterNames = ["plugin", "user", "type"].filter((name) => name in filters);
  const [indexName] = plan.match(/\w*events_\w+/) ?? assert.fail(plan);
  if (filterNames.length > 0) assert.equal(indexName, `events_by_${filterNames.join("_")}`);
  return indexName;
}

async function benchQueries(cleanup, database) {
  const endTime = Date.now();
  console.log(`Storing ${EVENT_COUNT.toLocaleString("en-US")} events on ${database}`);
  const { db, as } = await startDeployment(cleanup, database, {
    users: ["admin"],
    basePlugins: [],
    seed: (db) => addEvents(db, EVENT_COUNT, endTime),
  });
  const seedSeconds = (Date.now() - endTime) / 1000;
  const createQuery = (path) => () =>
    measureMedianMs(async () => assert.equal((await as("admin").get(`/api/admin/${path}`)).status, 200));

  const eventFilters = [
    {},
    { user: "user0" },
    { user: "absent" },
    { type: "login" },
    { user: "user0", type: "login" },
    { plugin: "plugin3" },
    { plugin: "plugin2", user: "user3" },
    { plugin: "plugin2", type: "login" },
    { plugin: "plugin2", user: "user0", type: "login" },
    { cursor: `${endTime - EVENT_SPAN_MS / 2}-0-0` },
  ];
  const queries = {};
  for (const filters of eventFilters) {
    const path = `events?${new URLSearchParams(filters)}`;
    queries[`${path} (${await findQueryIndex(db, database, filters, endTime)})`] = createQuery(path);
  }
  let deletedTimes = [0];
  queries["one retention batch"] = () =>
    measureMedianMs(async () => {
      deletedTimes = await deleteExpiredEvents(db, endTime, RETENTION_BATCH_ROWS, Math.max(...deletedTimes));
    });
  printReport(
    `${EVENT_COUNT.toLocaleString("en-US")} events on ${database}`,
    "ms",
    await measureRounds(queries),
    ["s to store them", [seedSeconds]],
  );
}

export async function benchEvents() {
  for (const database of DATABASES) {
    await using cleanup = new AsyncDisposableStack();
    await benchQueries(cleanup, database);
  }
}
