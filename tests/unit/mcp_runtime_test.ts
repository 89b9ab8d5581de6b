/** `McpRuntime` against the official SDK's server, in both eras of the protocol. */
import assert from "node:assert/strict";
import { InMemoryTransport, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { McpRuntime } from "../../src/gateway/plugins/runtimes/mcp/mcp_runtime.ts";
import { McpSession } from "../../src/gateway/plugins/runtimes/mcp/session.ts";
import { startMemoryPlugin } from "../support/memory_runtime.ts";
import { waitUntil } from "../support/server.ts";

const toResult = (text) => ({ content: [{ type: "text", text }] });

function createServer(signals) {
  const server = new McpServer({ name: "sdk", version: "1" });
  server.registerTool("report", {}, async ({ mcpReq }) => {
    const params = { progressToken: mcpReq._meta.progressToken, progress: 1, total: 2 };
    await mcpReq.notify({ method: "notifications/progress", params });
    return toResult("reported");
  });
  server.registerTool("wait", {}, ({ mcpReq }) => new Promise(() => signals.push(mcpReq.signal)));
  server.registerTool("add", {}, () => (server.registerTool("added", {}, () => toResult("")), toResult("")));
  server.registerResource(
    "note",
    "note://1",
    {},
    ({ href }) => ({ contents: [{ uri: href, text: "Note" }] }),
  );
  return server;
}

/** With `legacy: "reject"`, the server refuses `initialize`. */
async function startServer(legacy) {
  const signals = [];
  const [client, serverSide] = InMemoryTransport.createLinkedPair();
  const handle = serveStdio(() => createServer(signals), { legacy, transport: serverSide });
  const exited = Promise.withResolvers();
  const transport = {
    runSession(listener) {
      client.onmessage = listener.onMessage;
      listener.onOpen();
      return exited.promise;
    },
    sendMessage: (json) => client.send(JSON.parse(json)),
    setBusy() {},
    close: () => exited.resolve({ reason: { kind: "stopped" }, output: [] }),
  };
  const { pool, dispatcher } = await startMemoryPlugin({}, {
    createRuntime: (options, clock) => new McpRuntime(options, transport, clock),
  });
  const callTarget = (kind, name, params, context) =>
    dispatcher.call({ kind, owner: "", name }, JSON.stringify(params), {
      principal: { userId: "a" },
      ...context,
    });
  return {
    pool,
    signals,
    call: callTarget,
    [Symbol.asyncDispose]: () => pool.stop().then(() => handle.close()),
  };
}

for (const [revision, legacy] of [["2025-11-25", "serve"], ["2026-07-28", "reject"]]) {
  Deno.test(`${revision}: progress reaches the caller before the result`, async () => {
    await using server = await startServer(legacy);
    const reports = [];
    const outcome = await server.call("tool", "report", {}, { onProgress: (report) => reports.push(report) });
    assert.deepEqual([reports, outcome.mcpResult.content[0].text], [[{ progress: 1, total: 2 }], "reported"]);
  });

  Deno.test(`${revision}: cancelling a call aborts the server's handler`, async () => {
    await using server = await startServer(legacy);
    const controller = new AbortController();
    const outcome = server.call("tool", "wait", {}, { signal: controller.signal });
    await waitUntil(() => server.signals[0]);
    controller.abort();
    assert.deepEqual((await outcome).failure, { kind: "cancelled" });
    await waitUntil(() => server.signals[0].aborted);
  });

  Deno.test(`${revision}: a resource is read, and a missing one fails with the server's code`, async () => {
    await using server = await startServer(legacy);
    const { mcpResult } = await server.call("mcp", "resources/read", { uri: "note://1" });
    assert.equal(mcpResult.contents[0].text, "Note");
    const { failure } = await server.call("mcp", "resources/read", { uri: "note://2" });
    assert.deepEqual([failure.kind, failure.code], ["public", -32602]);
  });

  Deno.test(`${revision}: a new tool is listed`, async () => {
    await using server = await startServer(legacy);
    await server.call("tool", "add", {});
    await waitUntil(() => server.pool.registration.tools.some(({ name }) => name === "memory__added"));
  });
}

// The transport pauses reading after a message that is not a response, which delays every other call.
Deno.test("only the first response to a cancelled request counts as one, and it reaches no caller", () => {
  const session = new McpSession({ sendMessage() {} }, assert.fail, assert.fail);
  const id = session.sendRequest("tools/call", "", assert.fail);
  session.cancelRequest(id, "cancelled");
  const response = { jsonrpc: "2.0", id, result: {} };
  assert.deepEqual([session.handleMessage(response), session.handleMessage(response)], [true, false]);
});
