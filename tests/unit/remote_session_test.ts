/** One session with a remote MCP server. A Unix socket stands for the egress process and the server behind it. */
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { createRemoteAuthorization } from "../../src/gateway/connections/remote_authorization.ts";
import { renewRemoteSessions } from "../../src/gateway/connections/remote_sessions.ts";
import { McpRuntime } from "../../src/gateway/plugins/runtimes/mcp/mcp_runtime.ts";
import { createEgressFetch } from "../../src/gateway/plugins/runtimes/mcp/remote/egress_fetch.ts";
import { HttpTransport } from "../../src/gateway/plugins/runtimes/mcp/remote/http_transport.ts";
import { ServerState } from "../../src/gateway/plugins/server_state.ts";
import { startMemoryPlugin } from "../support/memory_runtime.ts";
import { waitUntil } from "../support/server.ts";

const SERVER_URL = "http://127.0.0.1/mcp";
const EVENT_STREAM = { "content-type": "text/event-stream", "mcp-session-id": "session" };

async function listenOnSocket(handleRequest) {
  const directory = Deno.makeTempDirSync();
  const path = `${directory}/s`;
  const server = createServer(handleRequest).listen(path);
  await once(server, "listening");
  return {
    path,
    secret: "secret",
    [Symbol.dispose]() {
      server.close().closeAllConnections();
      Deno.removeSync(directory, { recursive: true });
    },
  };
}

function writeResult(response, id, result) {
  response.writeHead(200, EVENT_STREAM).write(`data: ${JSON.stringify({ jsonrpc: "2.0", id, result })}\n\n`);
  return response;
}

/**
 * `handlers` answer by method. With one for `server/discover`, the server has revision 2026-07-28. With
 * `authorization`, it has a connection.
 */
async function startSession(handlers, authorization) {
  const toolNames = ["run"];
  const socket = await listenOnSocket(async (request, response) => {
    if (request.method in handlers) return handlers[request.method](response);
    if (request.method !== "POST") return response.writeHead(405).end();
    const { id, method } = await json(request);
    if (method in handlers) return handlers[method](response, id);
    const result = {
      "initialize": { protocolVersion: "2025-06-18", capabilities: { tools: {} } },
      "tools/list": { tools: toolNames.map((name) => ({ name })) },
    }[method];
    if (result) writeResult(response, id, result).end();
    else response.writeHead(id === undefined ? 202 : 400).end();
  });
  const plugin = await startMemoryPlugin({ timeoutSeconds: 1e6, idleTimeoutSeconds: 0 }, {
    createRuntime(poolOptions, clock) {
      const mcpServer = { kind: "url", url: SERVER_URL, headers: {}, connection: authorization && "tracker" };
      const permissions = { read: [] };
      const options = { ...poolOptions, spec: { ...poolOptions.spec, mcpServer, permissions } };
      const egress = { getGatewaySocket: () => socket };
      return new McpRuntime(options, new HttpTransport(options, { egress, clock, authorization }), clock);
    },
  });
  return {
    ...plugin,
    toolNames,
    callTool: () => plugin.dispatcher.call({ kind: "tool", owner: "", name: "run" }, "{}", { principal: {} }),
    /** Advances the clock in steps, since timers and socket I/O depend on each other. */
    advanceUntil: (isDone) => waitUntil(() => plugin.clock.advance(2000).then(isDone)),
    async [Symbol.asyncDispose]() {
      await plugin.pool.stop();
      socket[Symbol.dispose]();
    },
  };
}

Deno.test("an abort between a response's last chunk and its end raises no uncaught error", async () => {
  const responses = [];
  using socket = await listenOnSocket((_request, response) => {
    responses.push(response);
    response.flushHeaders();
  });
  using egress = createEgressFetch(socket, "remote", undefined);
  const controller = new AbortController();
  const { body } = await egress.fetch(SERVER_URL, { signal: controller.signal });
  const lastChunk = body.getReader().read();
  responses[0].end("result");
  await lastChunk;
  controller.abort();
  assert.equal((await egress.fetch(SERVER_URL)).status, 200);
});

Deno.test("a request whose signal has already aborted is not sent", async () => {
  const methods = [];
  using socket = await listenOnSocket(({ method }, response) => response.end(`${methods.push(method)}`));
  using egress = createEgressFetch(socket, "remote", undefined);
  await (await egress.fetch(SERVER_URL)).text();
  await assert.rejects(egress.fetch(SERVER_URL, { method: "POST", body: "{}", signal: AbortSignal.abort() }));
  await (await egress.fetch(SERVER_URL)).text();
  assert.deepEqual(methods, ["GET", "GET"]);
});

Deno.test("an event stream that stays open after its response is closed", async () => {
  let isClosed = false;
  await using session = await startSession({
    "tools/call": (response, id) => writeResult(response, id, {}).on("close", () => isClosed = true),
  });
  assert.equal((await session.callTool()).ok, true);
  await session.advanceUntil(() => isClosed);
  assert.equal(session.pool.state, "running");
});

Deno.test("a call that gets 404 in a new session too is not repeated again", async () => {
  let requestCount = 0;
  await using session = await startSession({
    "tools/call": (response) => response.writeHead(404).end(`${++requestCount}`),
  });
  await session.clock.advance(1);
  let outcome;
  session.callTool().then((result) => outcome = result);
  await session.advanceUntil(() => outcome);
  assert.deepEqual([outcome.failure.kind, requestCount], ["failed", 2]);
});

Deno.test("a subscription that ends is renewed, and a change in between is not missed", async () => {
  const subscriptions = [];
  await using session = await startSession({
    "server/discover": (response, id) =>
      writeResult(response, id, { supportedVersions: ["2026-07-28"], capabilities: { tools: {} } }).end(),
    "subscriptions/listen": (response) => subscriptions.push(response.writeHead(200, EVENT_STREAM)),
  });
  (await waitUntil(() => subscriptions[0])).end();
  session.toolNames.push("added");
  await session.advanceUntil(() =>
    subscriptions.length === 2 && session.pool.registration.tools.length === 2
  );
  assert.equal(session.runtimes.length, 1);
});

Deno.test("a notification stream is reopened after an outage, and a change in between is not missed", async () => {
  let requestCount = 0;
  await using session = await startSession({
    GET(response) {
      if (++requestCount === 1) return response.writeHead(200, EVENT_STREAM).end();
      if (requestCount === 2) return response.destroy();
      if (requestCount <= 4) return response.writeHead(503).end();
      session.toolNames.push("added");
      response.writeHead(200, EVENT_STREAM).flushHeaders();
    },
  });
  await session.advanceUntil(() => session.pool.registration.tools.length === 2);
  assert.deepEqual([requestCount, session.runtimes.length], [5, 1]);
});

Deno.test("a credential that another replica has replaced is used only in a new session", async () => {
  const row = { updated_at: 1, origins: "[]", required_scopes: "[]" };
  const steps = [];
  const authorization = createRemoteAuthorization({
    db: { readOne: () => Promise.resolve(row) },
    credentials: { clearCredentialCache: () => steps.push("clear cache") },
    check: { getStatus: () => ({ status: "connected" }) },
    findConnection: (name) => ({
      name,
      scope: "shared",
      location: { kind: "header", name: "authorization" },
    }),
  });
  await using session = await startSession({
    "tools/call"(response, id) {
      steps.push(`call in session ${session.runtimes.length}`);
      writeResult(response, id, {}).end();
    },
  }, authorization);
  await session.clock.advance(1);
  await session.callTool();
  row.updated_at = 2;
  let outcome;
  session.callTool().then((result) => outcome = result);
  await session.advanceUntil(() => outcome);
  assert.equal(outcome.ok, true);
  assert.deepEqual(steps, ["clear cache", "call in session 1", "clear cache", "call in session 2"]);
});

Deno.test("a permission error of a remote server is not a denial, since it has no sandbox", async () => {
  const content = [{ type: "text", text: "EACCES: permission denied, open '/home/alice/plan.txt'" }];
  await using session = await startSession({
    "tools/call": (response, id) => writeResult(response, id, { content, isError: true }).end(),
  });
  await session.callTool();
  assert.deepEqual(session.pool.serverState.denials, []);
});

for (const [owner, expected] of [["alice", [true, false]], ["", [true, true]]]) {
  Deno.test(`a change of the credential of "${owner}" ends the sessions that used it`, async () => {
    const { pool, clock, runtimes, callAction, listStopped } = await startMemoryPlugin({}, {
      isolation: "per_user",
    });
    for (const userId of ["alice", "bob"]) callAction({ userId });
    await clock.advance(0);
    for (const runtime of runtimes.slice(1)) runtime.completeCall();
    pool.remoteTools = {};
    const spec = { permissions: { connections: ["tracker"] } };
    await renewRemoteSessions([{ spec, version: pool }], { connection: "tracker", owner }, false);
    assert.deepEqual(listStopped().slice(1), expected);
  });
}

Deno.test("users' lists share the tools that are equal, and only those", () => {
  const state = new ServerState();
  const listTools = (
    account,
  ) => [{ name: "search", description: "Search." }, { name: "open", description: account }];
  for (const userId of ["alice", "bob"]) state.setUserTools(userId, listTools(userId), []);
  const [alice, bob] = state.userTools.values();
  assert.equal(alice[0], bob[0]);
  assert.deepEqual([alice, bob], [listTools("alice"), listTools("bob")]);
});
