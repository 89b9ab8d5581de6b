/** Throughput of actions, tools and the store. */
import assert from "node:assert/strict";
import { resolve } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { ROOT } from "../support/server.ts";
import { createSignedInClient } from "../support/visitor.ts";
import { createBenchHome, startBenchServer, startCheckout } from "./bulkhead.ts";
import { computeRatios, measureRounds, printReport, runWrk } from "./measure.ts";
import { startFastApi, startHono, startMcpServer, startWorkerd } from "./peers.ts";

const ACTION_PATH = "/api/plugins/bench/actions/echo";
const PEER_HEADERS = { authorization: "Bearer peer" };
const createBody = (byteCount) =>
  JSON.stringify({ text: "".padEnd(byteCount - '{"text":""}'.length, "lorem ipsum ") });
const SMALL_BODY = createBody(200);
/** `[byteCount, connections]` */
const SMALL_INPUTS = [[200, 16], [200, 64], [340, 48], [1200, 16], [2000, 16], [2000, 64]];
const LARGE_BODIES = {
  "60 KB of text": createBody(60_000),
  "60 KB of objects": JSON.stringify({
    items: Array.from(
      { length: 700 },
      (_, id) => ({ id, title: `Café ${id} 书签`, tags: ["one", "two"], done: id % 2 === 0, score: id / 8 }),
    ),
  }),
};

/** Returns a function that checks one reply for `expected` and then runs wrk, or `undefined` without a `server`. */
function createLoad(server, path, headers, body, connections, expected = body) {
  return server && (async () => {
    const url = server.url + path;
    const response = await fetch(url, {
      method: "POST",
      body,
      headers: { "content-type": "application/json", ...headers },
    });
    assert.ok((await response.text()).includes(expected), `${url} returned an unexpected body`);
    return await runWrk({ url, headers, body, connections });
  });
}

const getAuthHeaders = (server) => ({ authorization: `Bearer ${server.as("alice").token}` });

async function startSinglePlugin(cleanup) {
  const bulkhead = cleanup.use(await startBenchServer(await createBenchHome(cleanup, 1)));
  return { bulkhead, token: getAuthHeaders(bulkhead) };
}

export async function benchActions(cleanup) {
  const { bulkhead, token } = await startSinglePlugin(cleanup);
  const { jar } = await createSignedInClient(bulkhead.url, "alice");
  const cookie = {
    cookie: ["access_token", "csrf_token"].map((name) => `${name}=${jar.get(name).value}`).join("; "),
    "x-csrf-token": jar.get("csrf_token").value,
  };
  const peers = {
    Hono: await startHono(cleanup),
    FastAPI: await startFastApi(cleanup),
    workerd: await startWorkerd(cleanup),
  };
  async function reportInput(label, body, connections, target, headers = token) {
    const rates = await measureRounds({
      Bulkhead: createLoad(bulkhead, ACTION_PATH, headers, body, connections),
      ...Object.fromEntries(
        Object.entries(peers).map((
          [name, peer],
        ) => [name, createLoad(peer, ACTION_PATH, PEER_HEADERS, body, connections)]),
      ),
    });
    printReport(`Action, ${label}, concurrency ${connections}`, "calls/s", rates, [
      "Bulkhead / Hono",
      computeRatios(rates.Bulkhead, rates.Hono),
    ], ["Bulkhead / best peer", computeRatios(rates.Bulkhead, rates.FastAPI, rates.workerd), "≥", target]);
  }

  for (const [byteCount, connections] of SMALL_INPUTS) {
    await reportInput(`${byteCount} B`, createBody(byteCount), connections, 5);
  }
  await reportInput("200 B with a cookie", SMALL_BODY, 64, 5, cookie);
  await reportInput("200 B", SMALL_BODY, 1, 1.3);
  for (const [label, body] of Object.entries(LARGE_BODIES)) await reportInput(label, body, 16, 2);
}

/** A small action on this checkout and on the one in `BENCH_BASELINE`. */
export async function benchAgainstBaseline(cleanup) {
  const directory = Deno.env.get("BENCH_BASELINE");
  if (!directory) throw new Error("Set BENCH_BASELINE to the directory of the checkout to compare with.");
  const baseline = await startCheckout(cleanup, resolve(directory));
  const current = await startCheckout(cleanup, ROOT);
  for (const [byteCount, connections] of [[200, 64], [340, 48]]) {
    const createEchoLoad = (server) =>
      createLoad(server, ACTION_PATH, getAuthHeaders(server), createBody(byteCount), connections);
    const rates = await measureRounds({
      current: createEchoLoad(current),
      baseline: createEchoLoad(baseline),
    });
    printReport(`Action, ${byteCount} B, concurrency ${connections}`, "calls/s", rates, [
      "current / baseline",
      computeRatios(rates.current, rates.baseline),
      "≥",
      0.85,
    ]);
  }
}

export async function benchTools(cleanup) {
  const { bulkhead, token } = await startSinglePlugin(cleanup);
  const echoed = JSON.stringify(SMALL_BODY);
  const rates = await measureRounds({
    action: createLoad(bulkhead, ACTION_PATH, token, SMALL_BODY, 64),
    tool: createLoad(bulkhead, "/api/tools/echo", token, SMALL_BODY, 64, echoed),
  });
  printReport("Tool by HTTP", "calls/s", rates, [
    "tool / action",
    computeRatios(rates.tool, rates.action),
    "≥",
    0.8,
  ]);

  const peer = await startMcpServer(cleanup);
  for (const revision of ["2025-11-25", "2026-07-28"]) {
    const _meta = revision < "2026" ? undefined : {
      "io.modelcontextprotocol/protocolVersion": revision,
      "io.modelcontextprotocol/clientInfo": { name: "bench", version: "1" },
      "io.modelcontextprotocol/clientCapabilities": {},
    };
    const params = { name: "echo", arguments: JSON.parse(SMALL_BODY), _meta };
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
    const headers = {
      ...token,
      accept: "application/json, text/event-stream",
      "mcp-protocol-version": revision,
      "mcp-method": "tools/call",
      "mcp-name": "echo",
    };
    const rates = await measureRounds({
      Bulkhead: createLoad(bulkhead, "/mcp", headers, body, 64, echoed),
      McpServer: createLoad(peer, "/mcp", headers, body, 64, echoed),
    });
    printReport(`Tool by MCP ${revision}`, "calls/s", rates, [
      "/ McpServer",
      computeRatios(rates.Bulkhead, rates.McpServer),
      "≥",
      2,
    ]);
  }
}

export async function benchStore(cleanup) {
  const { bulkhead, token } = await startSinglePlugin(cleanup);
  const createActionLoad = (name, expected) =>
    createLoad(bulkhead, ACTION_PATH.replace("echo", name), token, SMALL_BODY, 64, expected);
  const directory = cleanup.adopt(await Deno.makeTempDir(), (path) => Deno.remove(path, { recursive: true }));
  const db = cleanup.use(new DatabaseSync(`${directory}/plain.sqlite`));
  db.exec(
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE kv (key TEXT PRIMARY KEY, value TEXT)",
  );
  const put = db.prepare("INSERT OR REPLACE INTO kv VALUES (?, ?)");
  const rates = await measureRounds({
    set: createActionLoad("set", "null"),
    "one commit a write"() {
      let count = 0;
      for (const end = performance.now() + 1000; performance.now() < end; count++) {
        put.run(`key${count % 10_000}`, SMALL_BODY);
      }
      return count;
    },
    get: createActionLoad("get"),
    echo: createActionLoad("echo"),
  });
  printReport(
    "Store, 64 connections",
    "calls/s",
    rates,
    ["get / echo", computeRatios(rates.get, rates.echo), "≥", 0.4],
    ["set / one commit a write", computeRatios(rates.set, rates["one commit a write"]), "≥", 3],
  );
}

export async function benchFaultIsolation(cleanup) {
  const home = await createBenchHome(cleanup, 2, { timeout_seconds: 1 });
  const bulkhead = cleanup.use(await startBenchServer(home));
  const measureHealthyPlugin = createLoad(bulkhead, ACTION_PATH, getAuthHeaders(bulkhead), SMALL_BODY, 64);
  const createLoadDuringFault = (fault) => async () => {
    let isMeasuring = true;
    const faultLoop = (async () => {
      while (isMeasuring) await bulkhead.as("bob").action("bench1", fault);
      // A call that succeeds ends the back-off, so that every round starts with quick restarts.
      while ((await bulkhead.as("bob").action("bench1", "echo")).status !== 200);
    })();
    const rate = await measureHealthyPlugin();
    isMeasuring = false;
    await faultLoop;
    return rate;
  };
  const rates = await measureRounds({
    alone: measureHealthyPlugin,
    "beside a spin": createLoadDuringFault("spin"),
    "beside a crash loop": createLoadDuringFault("crash"),
  });
  printReport(
    "An unaffected plugin, with no failed request",
    "calls/s",
    rates,
    ["spin / alone", computeRatios(rates["beside a spin"], rates.alone), "≥", 0.4],
    ["crash loop / alone", computeRatios(rates["beside a crash loop"], rates.alone), "≥", 0.4],
  );
}
