import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import {
  buildAuthorizationRequest,
  connectWithOAuth,
  decideConsent,
  getPingStatus,
  obtainCode,
  obtainTokens,
  postForm,
  REDIRECT_URI,
  refreshTokens,
  registerClient,
} from "../support/oauth_client.ts";
import { createClient, PASSWORD, startBulkhead, waitUntil } from "../support/server.ts";
import { createToolFixtureEntry, getKitToolName } from "../support/tools.ts";
import { createCookieClient, createSignedInClient } from "../support/visitor.ts";

let server, base, alice, clientId;
const redeemCode = (fields, headers = {}) => postForm(base, "/oauth/token", fields, headers);
const getError = ({ status, body }) => [status, body.error];

Deno.test.beforeAll(async () => {
  server = await startBulkhead({
    config: {
      server: { trusted_proxies: ["127.0.0.1"] },
      agents: { "人事 team": {} },
      plugins: [createToolFixtureEntry("kit")],
    },
  });
  base = server.url;
  alice = await createSignedInClient(base, "alice");
  clientId = (await registerClient(base)).body.client_id;
});

Deno.test.afterAll(() => server[Symbol.asyncDispose]());

Deno.test("the official client needs only the URL, and calls tools as the user who allowed it", async () => {
  await using mcp = await connectWithOAuth(`${base}/mcp`, alice);
  const { content } = await mcp.callTool({ name: getKitToolName("context") });
  assert.equal(JSON.parse(content[0].text).principal.userId, (await alice.me()).body.user_id);
});

Deno.test("the official client refreshes an access token that is refused", async () => {
  await using mcp = await connectWithOAuth(`${base}/mcp`, alice);
  const { refresh_token } = mcp.saved.tokens;
  mcp.saved.tokens.access_token = "bh_access_unknown";
  await mcp.listTools();
  assert.notEqual(mcp.saved.tokens.refresh_token, refresh_token);
});

Deno.test("a token for one agent's URL is refused at the others", async () => {
  const path = `/mcp/${encodeURIComponent("人事 team")}`;
  await using mcp = await connectWithOAuth(base + path, alice);
  const statuses = [path, "/mcp", "/mcp/default"].map((each) => getPingStatus(base, mcp.saved.tokens, each));
  assert.deepEqual(await Promise.all(statuses), [200, 401, 401]);
});

Deno.test("an access token lasts an hour, and is valid for /mcp only", async () => {
  const tokens = await obtainTokens(base, alice, clientId);
  assert.ok(tokens.expires_in > 3500 && tokens.expires_in <= 3600);
  assert.equal(await getPingStatus(base, tokens), 200);
  for (const path of ["/api/tools", "/api/auth/me", "/api/oauth/grants"]) {
    assert.equal((await createClient(base, tokens.access_token).get(path)).status, 401);
  }
  assert.equal(await getPingStatus(base, { access_token: tokens.refresh_token }), 401);
});

Deno.test("consent needs a login and its CSRF token", async () => {
  const decision = { query: buildAuthorizationRequest(clientId).query, approved: true };
  assert.equal((await createCookieClient(base).post("/api/oauth/consent", decision)).status, 401);
  assert.equal((await server.as("alice").post("/api/oauth/consent", decision)).status, 403);
  assert.equal((await alice.post("/api/oauth/consent", decision, { "x-csrf-token": undefined })).status, 403);
});

Deno.test("the consent page cannot be framed", async () => {
  const { status, headers } = await alice.get(`/oauth/authorize${buildAuthorizationRequest(clientId).query}`);
  assert.deepEqual([status, headers.get("x-frame-options")], [200, "DENY"]);
  assert.match(headers.get("content-security-policy"), /frame-ancestors 'none'/);
});

Deno.test("a denial returns access_denied, the state and the issuer", async () => {
  const url = await decideConsent(alice, buildAuthorizationRequest(clientId).query, false);
  assert.deepEqual(Object.fromEntries(url.searchParams), {
    error: "access_denied",
    state: "a state & more",
    iss: base,
  });
});

Deno.test("an unknown client or redirect URI gets an error and no redirect", async () => {
  const cases = [
    { client_id: "unknown" },
    { client_id: "\0" },
    { client_id: undefined },
    { redirect_uri: `${REDIRECT_URI}/other` },
    { redirect_uri: "https://client.example:8443/callback" },
    { redirect_uri: "" },
  ];
  for (const overrides of cases) {
    const { query } = buildAuthorizationRequest(clientId, overrides);
    const { status, body } = await alice.post("/api/oauth/consent", { query, approved: true });
    assert.deepEqual([status, body.redirect_to], [400, undefined], query);
  }
});

Deno.test("a metadata document is not fetched from a private address", async () => {
  let connectionCount = 0;
  await using listener = createServer((socket) => socket.destroy(void connectionCount++));
  await once(listener.listen(0, "127.0.0.1"), "listening");
  for (const host of ["127.0.0.1", "localhost"]) {
    const { query } = buildAuthorizationRequest(`https://${host}:${listener.address().port}/client.json`);
    assert.match((await alice.get(`/api/oauth/consent${query}`)).body.detail, /not public/);
  }
  assert.equal(connectionCount, 0);
});

Deno.test("an invalid authorization request returns its error to the client, and no code", async () => {
  const buildQuery = (overrides) => buildAuthorizationRequest(clientId, overrides).query;
  const cases = [
    [buildQuery({ code_challenge: undefined }), "invalid_request"],
    [buildQuery({ code_challenge: "short" }), "invalid_request"],
    [buildQuery({ code_challenge_method: "plain" }), "invalid_request"],
    [buildQuery({ code_challenge_method: undefined }), "invalid_request"],
    [buildQuery({ code_challenge_method: "" }), "invalid_request"],
    [`${buildQuery({})}&redirect_uri=https://other.example/`, "invalid_request"],
    [buildQuery({ response_type: "token" }), "unsupported_response_type"],
    [buildQuery({ resource: "https://other.example/mcp" }), "invalid_target"],
    [buildQuery({ resource: `${base}/api` }), "invalid_target"],
  ];
  for (const [query, error] of cases) {
    const { host, searchParams } = await decideConsent(alice, query);
    assert.deepEqual([host, searchParams.get("error"), searchParams.get("code")], [
      "client.example",
      error,
      null,
    ]);
  }
});

Deno.test("a native client may use its own scheme, or any port on loopback", async () => {
  const redirect_uris = ["cursor://anysphere.cursor-mcp/oauth/callback", "http://localhost/callback?a=1"];
  const { client_id } = (await registerClient(base, { redirect_uris })).body;
  for (const redirect_uri of [redirect_uris[0], "http://localhost:53682/callback?a=1"]) {
    assert.equal(
      await getPingStatus(base, await obtainTokens(base, alice, client_id, { redirect_uri })),
      200,
    );
  }
});

Deno.test("a code is refused with another verifier, client, redirect URI or resource", async () => {
  const fields = await obtainCode(alice, clientId);
  const cases = [
    [{ code_verifier: "x".repeat(43) }, "invalid_grant"],
    [{ code_verifier: undefined }, "invalid_grant"],
    [{ client_id: (await registerClient(base)).body.client_id }, "invalid_grant"],
    [{ redirect_uri: "https://other.example/" }, "invalid_request"],
    [{ resource: "https://other.example/mcp" }, "invalid_target"],
    [{ grant_type: "password" }, "unsupported_grant_type"],
  ];
  for (const [overrides, error] of cases) {
    assert.equal(
      (await redeemCode({ ...fields, ...overrides })).body.error,
      error,
      JSON.stringify(overrides),
    );
  }
  assert.equal((await redeemCode(fields)).status, 200);
});

Deno.test("a code that is redeemed twice revokes its tokens", async () => {
  const fields = await obtainCode(alice, clientId);
  const tokens = (await redeemCode(fields)).body;
  assert.equal(await getPingStatus(base, tokens), 200);
  assert.deepEqual(getError(await redeemCode(fields)), [400, "invalid_grant"]);
  assert.equal(await getPingStatus(base, tokens), 401);
});

Deno.test("a client that was given a secret must send it, for a refresh too", async () => {
  const { client_id, client_secret } =
    (await registerClient(base, { token_endpoint_auth_method: "client_secret_post" })).body;
  const fields = await obtainCode(alice, client_id);
  for (const secret of [undefined, "wrong"]) {
    assert.deepEqual(getError(await redeemCode({ ...fields, client_secret: secret })), [
      401,
      "invalid_client",
    ]);
  }
  const tokens = { client_id, ...(await redeemCode({ ...fields, client_secret })).body };
  assert.deepEqual(getError(await refreshTokens(base, tokens)), [401, "invalid_client"]);
  assert.equal((await refreshTokens(base, tokens, { client_secret })).status, 200);
});

Deno.test("a reused refresh token revokes the grant, and is recorded", async () => {
  const first = await obtainTokens(base, alice, clientId);
  const second = { ...first, ...(await refreshTokens(base, first)).body };
  const third = { ...first, ...(await refreshTokens(base, second)).body };
  assert.equal(await getPingStatus(base, third), 200);
  assert.deepEqual(getError(await refreshTokens(base, first)), [400, "invalid_grant"]);
  assert.equal(await getPingStatus(base, third), 401);
  assert.deepEqual(getError(await refreshTokens(base, third)), [400, "invalid_grant"]);
  const { body } = await server.as("admin").get("/api/admin/events?type=client.revoke");
  assert.partialDeepStrictEqual(body.items[0], { user: "alice", target: "Test client", detail: "reuse" });
});

Deno.test("a client revokes its grant with either token", async () => {
  for (const key of ["access_token", "refresh_token"]) {
    const tokens = await obtainTokens(base, alice, clientId);
    assert.equal((await postForm(base, "/oauth/revoke", { token: tokens[key] })).status, 200);
    assert.deepEqual([await getPingStatus(base, tokens), (await refreshTokens(base, tokens)).status], [
      401,
      400,
    ]);
  }
});

Deno.test("only its user sees and revokes a grant", async () => {
  const tokens = await obtainTokens(base, alice, clientId);
  const [{ id }] = (await alice.get("/api/oauth/grants")).body;
  assert.deepEqual((await server.as("admin").get("/api/oauth/grants")).body, []);
  assert.equal((await server.as("admin").call("DELETE", `/api/oauth/grants/${id}`)).status, 404);
  assert.equal(await getPingStatus(base, tokens), 200);
  assert.equal((await alice.call("DELETE", `/api/oauth/grants/${id}`)).status, 200);
  assert.equal(await getPingStatus(base, tokens), 401);
});

Deno.test("a disabled user's grant is not refreshed", async () => {
  const tokens = await obtainTokens(base, await createSignedInClient(base, "bob"), clientId);
  await server.home.run(["users", "disable", "bob"]);
  assert.deepEqual(getError(await refreshTokens(base, tokens)), [400, "invalid_grant"]);
  await server.home.run(["users", "enable", "bob"]);
});

Deno.test("a password reset ends the user's grants, and their open streams", async () => {
  const tokens = await obtainTokens(base, await createSignedInClient(base, "bob"), clientId);
  const stream = await createClient(base, tokens.access_token).fetch("/mcp", {
    headers: { accept: "text/event-stream", "mcp-session-id": "stream" },
  });
  assert.equal(stream.status, 200);
  await server.home.run(["users", "passwd", "bob", "--password-stdin"], { input: `${PASSWORD} 2` });
  assert.deepEqual(getError(await refreshTokens(base, tokens)), [400, "invalid_grant"]);
  await stream.text();
  await waitUntil(async () => await getPingStatus(base, tokens) === 401);
});

Deno.test("registration refuses unsafe redirect URIs and invalid metadata", async () => {
  const uris = [
    "javascript:alert(1)",
    "data:text/html,x",
    "http://client.example/",
    "https://a.example/#x",
    "/x",
  ];
  for (const redirect_uris of [[], undefined, ...uris.map((uri) => [uri])]) {
    assert.deepEqual(getError(await registerClient(base, { redirect_uris })), [400, "invalid_redirect_uri"]);
  }
  const invalid = [
    { token_endpoint_auth_method: "private_key_jwt" },
    { grant_types: ["client_credentials"] },
    { client_name: 1 },
    { client_name: "x".repeat(20_000) },
  ];
  for (const metadata of invalid) {
    assert.deepEqual(getError(await registerClient(base, metadata)), [400, "invalid_client_metadata"]);
  }
});

Deno.test("registration is rate-limited for each address", async () => {
  const registerFrom = async (address) =>
    (await registerClient(base, {}, { "x-forwarded-for": address })).status;
  for (let count = 0; count < 60; count++) assert.equal(await registerFrom("192.0.2.1"), 201);
  assert.deepEqual([await registerFrom("192.0.2.1"), await registerFrom("192.0.2.2")], [429, 201]);
});
