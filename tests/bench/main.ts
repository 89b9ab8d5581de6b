/**
 * `deno task bench [SUITE…]`. The default is `actions`. `all` includes `compare` only if `BENCH_BASELINE` is set.
 * Needs wrk.
 */
import { cpus } from "node:os";
import { benchAgentOverhead, benchHistory } from "./agent.ts";
import { benchBrowser } from "./browser.ts";
import { benchActions, benchAgainstBaseline, benchFaultIsolation, benchStore, benchTools } from "./calls.ts";
import { benchCapacity } from "./capacity.ts";
import { benchCsvReport } from "./csv_report.ts";
import { benchInterference, benchWrites } from "./database.ts";
import { benchEgress } from "./egress.ts";
import { benchEvents, benchRecording } from "./events.ts";
import { benchFeatures } from "./features.ts";
import { benchIdle, benchStartup } from "./footprint.ts";
import { benchTransfers } from "./transfers.ts";
import { benchAdminPages } from "./admin_pages.ts";
import { benchColdStart } from "./cold_start.ts";
import { benchPools } from "./pools.ts";
import { benchStreams } from "./streams.ts";
import { benchThreadSearch } from "./thread_search.ts";
import { benchUserScaling } from "./user_scaling.ts";
import { benchMcpServers } from "./mcp_servers.ts";

const SUITES = {
  actions: benchActions,
  compare: benchAgainstBaseline,
  tools: benchTools,
  servers: benchMcpServers,
  recording: benchRecording,
  events: benchEvents,
  store: benchStore,
  writes: benchWrites,
  interference: benchInterference,
  isolation: benchFaultIsolation,
  startup: benchStartup,
  idle: benchIdle,
  egress: benchEgress,
  pools: benchPools,
  overhead: benchAgentOverhead,
  history: benchHistory,
  search: benchThreadSearch,
  cold: benchColdStart,
  admin: benchAdminPages,
  transfers: benchTransfers,
  users: benchUserScaling,
  capacity: benchCapacity,
  streams: benchStreams,
  features: benchFeatures,
  browser: benchBrowser,
  csv: benchCsvReport,
  // These import oidc-provider, which prints a warning.
  refresh: async () => (await import("./refresh.ts")).benchRefresh(),
  hosted: async () => (await import("./hosted.ts")).benchHosted(),
};

function selectSuites(args) {
  if (!args.includes("all")) return args.length > 0 ? args : ["actions"];
  return Object.keys(SUITES).filter((name) => name !== "compare" || Deno.env.has("BENCH_BASELINE"));
}

const names = selectSuites(Deno.args);
const unknownName = names.find((name) => !Object.hasOwn(SUITES, name));
if (unknownName) {
  throw new Error(`There is no suite "${unknownName}". Choose from: all, ${Object.keys(SUITES).join(", ")}.`);
}

console.log(`Deno ${Deno.version.deno}, ${cpus().length} cores of ${cpus()[0].model}`);
for (const name of names) {
  await using cleanup = new AsyncDisposableStack();
  await SUITES[name](cleanup);
}
