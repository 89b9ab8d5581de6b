import assert from "node:assert/strict";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import * as z from "zod";
import { disconnect, getCallbackUrl, getListing, saveSecret } from "../support/credentials.ts";
import { reloadBySignal } from "../support/reload.ts";
import { startRemoteServer } from "../support/remote_mcp.ts";
import { findFreePort, startBulkhead, waitUntil } from "../support/server.ts";
import { assertToolFails, assertToolSucceeds } from "../support/tools.ts";
import { createSignedInClient } from "../support/visitor.ts";

const resources = new AsyncDisposableStack();
const downPort = findFreePort();
let remote, server, admin, alice, bob, browser;

/** A server of the official library that speaks only revision 2026-07-28. */
function startModernServer() {
  const handler = createMcpHandler(() => {
    const mcp = new McpServer({ name: "modern", version: "1" });
    const inputSchema = z.object({ region: z.string().meta({ "x-mcp-header": "Region" }) });
    mcp.registerTool(
      "echo",
      { inputSchema },
      ({ region }) => ({ content: [{ type: "text", text: region }] }),
    );
    return mcp;
  }, { legacy: "reject" });
  const listener = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    (request) => handler.fetch(request),
  );
  resources.defer(() => handler.close().then(() => listener.shutdown()));
  return `http://127.0.0.1:${listener.addr.port}/mcp`;
}

const listTools = async (user, name) =>
  (await user.get("/api/tools")).body.filter(({ plugin }) => plugin === name).map((tool) => tool.name);
const waitForTool = (user, name) =>
  waitUntil(async () => (await listTools(user, name.split("__")[0])).includes(name), name);

async function connectAccount(account) {
  remote.account = account;
  assert.equal((await browser.get(await getCallbackUrl(browser, "issues"))).status, 302);
  await waitForTool(alice, `issues__of_${account}`);
}

Deno.test.beforeAll(async () => {
  remote = resources.use(startRemoteServer());
  const createEntry = (path, overrides = {}) => ({ url: remote.origin + path, ...overrides });
  const config = {
    connections: { tracker: { origins: [remote.origin] } },
    mcp_servers: {
      hung: createEntry("/hang", { limits: { timeout_seconds: 600 } }),
      down: { url: `http://127.0.0.1:${downPort}/mcp`, approve: ["add_tool"] },
      open: createEntry("/mcp"),
      legacy: createEntry("/sse"),
      modern: { url: startModernServer() },
      keyed: createEntry("/keyed", {
        headers: { Authorization: "Bearer ${REMOTE_TOKEN}", "X-Region": "eu" },
      }),
      personal: createEntry("/keyed", { connection: "tracker" }),
      issues: createEntry("/oauth"),
    },
  };
  server = resources.use(await startBulkhead({ config, env: { REMOTE_TOKEN: "header-s3cret" } }));
  [admin, alice, bob] = ["admin", "alice", "bob"].map(server.as);
  browser = await createSignedInClient(server.url, "alice");
  for (const name of ["open", "legacy", "modern", "keyed"]) await waitForTool(alice, `${name}__echo`);
  for (const name of ["personal", "issues"]) await waitForTool(alice, `${name}__connect`);
});
Deno.test.afterAll(() => resources.disposeAsync());

Deno.test("a Streamable HTTP server has a session for each user", async () => {
  for (const user of [alice, alice, bob]) {
    assert.equal(await assertToolSucceeds(user, "open__echo", { a: 1 }), '{"a":1}');
  }
  const [first, second, third] = remote.calls.slice(-3).map(({ session }) => session);
  assert.deepEqual([first === second, first === third], [true, false]);
});

Deno.test("a server with the older SSE transport works", async () => {
  assert.equal(await assertToolSucceeds(alice, "legacy__echo", { a: 1 }), '{"a":1}');
});

Deno.test("a server of revision 2026-07-28 gets the headers that its schema asks for", async () => {
  assert.equal(await assertToolSucceeds(alice, "modern__echo", { region: "Zürich" }), "Zürich");
});

Deno.test("a change of the tool list is followed", async () => {
  await assertToolSucceeds(alice, "open__add_tool");
  await waitForTool(alice, "open__added");
});

Deno.test("a call is repeated in a new session when the server has lost the previous one", async () => {
  await assertToolSucceeds(bob, "open__echo");
  remote.sessions.clear();
  const callCount = remote.calls.length;
  await assertToolSucceeds(bob, "open__echo");
  assert.equal(remote.calls.length, callCount + 1);
});

for (
  const [tool, reason] of Object.entries({
    endless_json: /exceeds 16 MiB/,
    endless_event: /exceeds 16 MiB/,
    many_values: /more than 250000 JSON values/,
    no_response: /ended without a response/,
    http_error: /HTTP 502/,
  })
) {
  Deno.test(`${tool} fails one call, with a reason in the log`, async () => {
    await assertToolFails(alice, `open__${tool}`);
    assert.match((await server.waitForLog(new RegExp(`plugin call failed.*${tool}`))).error, reason);
    await assertToolSucceeds(alice, "open__echo");
  });
}

Deno.test("a server that is down at the start is reported, and its tools appear when it is up", async () => {
  const getError = async () =>
    (await admin.get("/api/extensions")).body.find(({ name }) => name === "down").error;
  assert.match(await getError(), /ECONNREFUSED/);
  resources.use(startRemoteServer({ port: downPort }));
  await waitForTool(alice, "down__echo");
  assert.equal(await getError(), null);
  await assertToolSucceeds(alice, "down__echo");
  assert.match(await assertToolFails(alice, "down__add_tool"), /approval/);
});

Deno.test("a secret header reaches the server, and its echo does not reach the gateway", async () => {
  assert.doesNotMatch(await assertToolSucceeds(alice, "keyed__echo"), /s3cret/);
  assert.partialDeepStrictEqual(remote.calls.at(-1), { authorization: "Bearer header-s3cret", region: "eu" });
});

Deno.test("only servers that have asked for authorization are listed as connections", async () => {
  const { body } = await bob.get("/api/connections");
  assert.deepEqual(body.map(({ name, type, plugins }) => [name, type, plugins]), [
    ["tracker", "secret", ["personal"]],
    ["issues", "oauth2", ["issues"]],
  ]);
});

Deno.test("a server with `connection` gets each user's own secret", async () => {
  assert.equal((await alice.tool("personal__connect")).body.connection, "tracker");
  await saveSecret(alice, "tracker", "alice-s3cret");
  await waitForTool(alice, "personal__echo");
  assert.doesNotMatch(await assertToolSucceeds(alice, "personal__echo"), /s3cret/);
  assert.equal(remote.calls.at(-1).authorization, "Bearer alice-s3cret");
  await disconnect(alice, "tracker");
  assert.equal((await alice.tool("personal__echo")).body.connection, "tracker");
});

Deno.test("a credential that a command has saved gives its user the server's tools", async () => {
  await server.home.run(["connections", "set", "tracker", "--user", "bob"], { input: "bob-s3cret" });
  await waitForTool(bob, "personal__echo");
});

Deno.test("after a 401 a user connects by OAuth, and only they see their account's tools", async () => {
  assert.equal((await alice.tool("issues__connect")).body.connection, "issues");
  await connectAccount("alice");
  const content = await assertToolSucceeds(alice, "issues__echo");
  assert.equal(remote.calls.at(-1).account, "alice");
  assert.match(JSON.parse(content).authorization, /^Bearer bulkhead_placeholder_/);
  assert.deepEqual(await listTools(bob, "issues"), ["issues__connect"]);
});

Deno.test("a token that the server rejects is refreshed, and the calls succeed", async () => {
  await connectAccount("alice");
  await assertToolSucceeds(alice, "issues__echo");
  remote.accessTokens.clear();
  await Promise.all(Array.from({ length: 10 }, () => assertToolSucceeds(alice, "issues__echo")));
  assert.equal(remote.accessTokens.size, 1);
});

Deno.test("a revoked grant asks the user to reconnect", async () => {
  await connectAccount("alice");
  remote.accessTokens.clear();
  remote.refreshTokens.clear();
  assert.equal((await alice.tool("issues__echo")).body.connection, "issues");
  assert.equal((await getListing(alice, "issues")).state, "reconnect");
  await connectAccount("other");
  await assertToolSucceeds(alice, "issues__of_other");
});

Deno.test("an authorization server at a private address that the config does not name gets no request", async () => {
  using unnamed = startRemoteServer();
  remote.issuer = unnamed.origin;
  assert.equal((await browser.get("/api/connections/issues/authorize")).status, 502);
  remote.issuer = remote.origin;
  assert.equal(unnamed.requestCount, 0);
});

Deno.test("the audit says that a remote server is not confined, and prints no secret header", async () => {
  const report = await server.home.run(["audit"]);
  assert.match(
    report,
    /^MCP server keyed .*\n.*its header Authorization.*\n.*\n +enforced by +the egress proxy; nothing at the server/m,
  );
  assert.doesNotMatch(report, /s3cret/);
});

Deno.test("a reload moves a server to another URL, and fails for a required one that is down", async () => {
  const moved = resources.use(startRemoteServer());
  const mcp_servers = {
    open: { url: moved.origin, required: true },
    issues: { url: `${moved.origin}/oauth` },
    absent: { url: `http://127.0.0.1:${findFreePort()}`, required: true },
  };
  await server.home.configure({ mcp_servers });
  const { code, stdout, stderr } = await server.home.cli(["reload"]);
  assert.equal(code, 1);
  assert.match(stdout + stderr, /absent.*ECONNREFUSED/);
  await assertToolSucceeds(alice, "open__echo");
  assert.equal(moved.calls.length, 1);
});

Deno.test("after a server has moved to another origin, its users must reconnect", async () => {
  const { state, origins } = await getListing(alice, "issues");
  assert.equal(state, "reconnect");
  assert.equal((await alice.post("/api/connections/issues/consent", { origins })).status, 409);
  await waitForTool(alice, "issues__connect");
  assert.match(await assertToolFails(alice, "issues__connect"), /Reconnect it/);
});

async function reloadConfig(config) {
  assert.equal((await reloadBySignal(server, config)).failed, 0);
}

/** Leaves `issues` as the only server, with a token for alice. */
async function connectOnlyServer() {
  await reloadConfig({ mcp_servers: { issues: { url: `${remote.origin}/oauth` } } });
  await connectAccount("alice");
}

async function assertTokenUnused() {
  const callCount = remote.calls.length;
  await waitUntil(async () => {
    await alice.tool("issues__echo");
    return (await getListing(alice, "issues")).state === "reconnect";
  });
  assert.equal(remote.calls.length, callCount);
}

Deno.test("with another oauth2.issuer, the stored token is not used and no authorization starts", async () => {
  await connectOnlyServer();
  const oauth2 = { issuer: `${remote.origin}/tenant`, client_id: "bulkhead", client_secret: "client-s3cret" };
  await reloadConfig({ mcp_servers: { issues: { url: `${remote.origin}/oauth`, oauth2 } } });
  await assertTokenUnused();
  assert.equal((await browser.get("/api/connections/issues/authorize")).status, 502);
  await server.waitForLog(/oauth2.issuer is .* names another authorization server/);
});

Deno.test("a declared connection does not use the token of a remote server of the same name", async () => {
  await connectOnlyServer();
  await reloadConfig({
    connections: { issues: { origins: [remote.origin] } },
    mcp_servers: { issues: { url: `${remote.origin}/oauth`, connection: "issues" } },
  });
  await assertTokenUnused();
});

Deno.test("mcp remove --purge deletes the users' tokens, even after the entry was removed", async () => {
  await connectOnlyServer();
  await server.home.run(["mcp", "remove", "issues"]);
  assert.match(await server.home.run(["mcp", "remove", "issues", "--purge"]), /connection "issues" \(1\)/);
  assert.equal((await getListing(alice, "issues")).state, "missing");
});

Deno.test("mcp remove --purge keeps the credentials of a declared connection of the same name", async () => {
  await reloadConfig({
    connections: { tracker: { origins: [remote.origin] } },
    mcp_servers: { tracker: { url: `${remote.origin}/keyed`, connection: "tracker" } },
  });
  await server.home.run(["mcp", "remove", "tracker", "--purge"]);
  assert.equal((await getListing(bob, "tracker")).state, "connected");
});
