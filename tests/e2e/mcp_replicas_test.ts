/** Two replicas under a path prefix, behind a proxy that alternates between them and forwards nothing else. */
import assert from "node:assert/strict";
import { connectWithOAuth, obtainTokens, refreshTokens, registerClient } from "../support/oauth_client.ts";
import { createClient, createHome, seedUsers, startServer } from "../support/server.ts";
import { connectMcp, createToolFixtureEntry, REVISIONS } from "../support/tools.ts";
import { createSignedInClient } from "../support/visitor.ts";

const resources = new AsyncDisposableStack();
let base, replicas, alice, apiTokens;

Deno.test.beforeAll(async () => {
  let requestCount = 0;
  const proxy = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, (request) => {
    const { pathname, search } = new URL(request.url);
    if (!pathname.startsWith("/team/")) return new Response(null, { status: 404 });
    const { method, headers, body } = request;
    return fetch(replicas[requestCount++ % 2].url + pathname + search, { method, headers, body });
  });
  resources.defer(() => proxy.shutdown());
  base = `http://127.0.0.1:${proxy.addr.port}/team`;
  const config = { server: { public_url: base }, plugins: [createToolFixtureEntry("kit")] };
  const home = resources.use(await createHome({ config }));
  apiTokens = await seedUsers(home);
  replicas = (await Promise.all([startServer(home), startServer(home)])).map((each) => resources.use(each));
  alice = await createSignedInClient(base, "alice");
});

Deno.test.afterAll(() => resources.disposeAsync());

Deno.test("the official client completes the authorization flow", async () => {
  await using mcp = await connectWithOAuth(`${base}/mcp`, alice);
  assert.equal((await mcp.callTool({ name: "echo", arguments: { a: 1 } })).content[0].text, '{"a":1}');
});

Deno.test("both metadata documents are also at the locations that their RFCs define", async () => {
  const { get } = createClient(replicas[0].url);
  assert.equal((await get("/.well-known/oauth-authorization-server/team")).body.issuer, base);
  assert.partialDeepStrictEqual((await get("/.well-known/oauth-protected-resource/team/mcp/hr")).body, {
    resource: `${base}/mcp/hr`,
    authorization_servers: [base],
  });
  assert.equal((await get("/.well-known/oauth-authorization-server/other")).status, 404);
});

Deno.test("concurrent refreshes all get the same new tokens", async () => {
  const tokens = await obtainTokens(base, alice, (await registerClient(base)).body.client_id);
  const responses = await Promise.all([1, 2, 3, 4].map(() => refreshTokens(base, tokens)));
  assert.deepEqual(responses.map(({ status }) => status), [200, 200, 200, 200]);
  assert.equal(new Set(responses.map(({ body }) => body.refresh_token + body.access_token)).size, 1);
  assert.equal((await refreshTokens(base, { ...tokens, ...responses[0].body })).status, 200);
});

for (const revision of REVISIONS) {
  Deno.test(`on ${revision}, an approval that reaches the other replica runs the tool`, async () => {
    await using mcp = await connectMcp({ url: base }, { token: apiTokens.alice }, revision, {
      capabilities: { elicitation: {} },
    });
    mcp.setRequestHandler("elicitation/create", () => ({ action: "accept", content: {} }));
    assert.equal((await mcp.callTool({ name: "risky", arguments: {} })).isError, false);
  });
}

Deno.test("a replica that stops ends its streams at once", async () => {
  const stream = await createClient(replicas[0].url, apiTokens.alice).fetch("/mcp", {
    headers: { accept: "text/event-stream", "mcp-session-id": "stream" },
  });
  // A connection that is still open at the drain timeout is reset, and `text` then rejects.
  const [text] = await Promise.all([stream.text(), replicas[0].stop()]);
  assert.equal(text, ": connected\n\n");
});
