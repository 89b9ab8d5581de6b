/** `server-everything` behind Bulkhead, sandboxed and authenticated, and behind two bridges that are neither. */
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { createPackageLockFiles, SERVER_PACKAGES } from "../support/mcp_servers.ts";
import { createHome, ROOT, seedUsers } from "../support/server.ts";
import { startBenchServer } from "./bulkhead.ts";
import { computeRatios, measureRounds, printReport, runWrk } from "./measure.ts";
import { startPeer } from "./peers.ts";

const BRIDGES = ["supergateway@4.5.0", "mcp-proxy@6.11.8"];
const REVISION = "2025-11-25";
const PAYLOAD_BYTES = [200, 60_000];
const CONNECTIONS = [32, 1];
/** With three servers and four loads, the suite then takes about a minute. */
const SAMPLE_SECONDS = Number(Deno.env.get("BENCH_SECONDS") ?? 1);

/** The bridges and their copy of the server run on Node.js, as their users run them. */
async function startBridges(cleanup) {
  const prefix = join(ROOT, ".cache/bench/mcp_bridges");
  const packages = [...BRIDGES, SERVER_PACKAGES.everything.slice("npm:".length)];
  execFileSync("npm", ["install", "--prefix", prefix, "--ignore-scripts", "--silent", ...packages]);
  const getProgram = (name) => join(prefix, "node_modules/.bin", name);
  const server = getProgram("mcp-server-everything");
  const startBridge = (name, flags) =>
    startPeer(
      name,
      getProgram(name),
      (port) => ["--host", "127.0.0.1", "--port", `${port}`, ...flags],
      cleanup,
    );
  const gatewayFlags = ["--outputTransport", "streamableHttp", "--stateful", "--logLevel", "none"];
  return {
    supergateway: await startBridge("supergateway", [...gatewayFlags, "--stdio", server]),
    "mcp-proxy": await startBridge("mcp-proxy", ["--server", "stream", "--", server]),
  };
}

async function startBulkhead(cleanup) {
  const config = { mcp_servers: { everything: { package: SERVER_PACKAGES.everything } } };
  const home = cleanup.use(await createHome({ config, files: createPackageLockFiles() }));
  home.tokens = await seedUsers(home);
  const { url } = cleanup.use(await startBenchServer(home));
  return { url, toolName: "everything__echo", headers: { authorization: `Bearer ${home.tokens.alice}` } };
}

/** Opens one session, and returns a function that measures its calls a second. */
async function openSession({ url, toolName = "echo", headers: ownHeaders = {} }) {
  const headers = { ...ownHeaders, accept: "application/json, text/event-stream" };
  async function postMessage(message) {
    const body = JSON.stringify({ jsonrpc: "2.0", ...message });
    const init = { method: "POST", body, headers: { ...headers, "content-type": "application/json" } };
    const response = await fetch(`${url}/mcp`, init);
    await response.text();
    return response.headers.get("mcp-session-id");
  }
  const params = { protocolVersion: REVISION, capabilities: {}, clientInfo: { name: "bench", version: "1" } };
  const sessionId = await postMessage({ id: 0, method: "initialize", params });
  Object.assign(headers, { "mcp-session-id": sessionId, "mcp-protocol-version": REVISION });
  await postMessage({ method: "notifications/initialized" });
  // The first call may start the server's process.
  await postMessage({ id: 1, method: "tools/call", params: { name: toolName, arguments: { message: "" } } });
  return async (message, connections) => {
    const call = { jsonrpc: "2.0", method: "tools/call", params: { name: toolName, arguments: { message } } };
    // A session's requests in flight need distinct ids.
    const body = JSON.stringify({ id: `${crypto.randomUUID()}-{index}`, ...call });
    const expected = `Echo: ${message.slice(0, 20)}`;
    return await runWrk({
      url: `${url}/mcp`,
      headers,
      body,
      connections,
      expected,
      seconds: SAMPLE_SECONDS,
    });
  };
}

export async function benchMcpServers(cleanup) {
  const sessions = [];
  for (
    const [name, server] of Object.entries({
      Bulkhead: await startBulkhead(cleanup),
      ...await startBridges(cleanup),
    })
  ) {
    if (server) sessions.push([name, await openSession(server)]);
  }
  for (const byteCount of PAYLOAD_BYTES) {
    const message = "".padEnd(byteCount, "lorem ipsum ");
    for (const connections of CONNECTIONS) {
      const rates = await measureRounds(
        Object.fromEntries(
          sessions.map((
            [name, measure],
          ) => [
            name,
            () =>
              measure(message, connections).catch((cause) =>
                Promise.reject(new Error(`The load on ${name} failed`, { cause }))
              ),
          ]),
        ),
      );
      printReport(
        `server-everything's echo of ${byteCount} bytes, ${connections} in flight`,
        "calls/s",
        rates,
        [
          "/ the better bridge",
          computeRatios(rates.Bulkhead, rates.supergateway, rates["mcp-proxy"]),
          "≥",
          connections > 1 ? 2 : 1,
        ],
      );
    }
  }
}
