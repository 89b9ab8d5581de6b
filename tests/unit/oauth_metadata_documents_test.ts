/** The authorization routes with a client id metadata document. No test can serve one from a public address. */
import assert from "node:assert/strict";
import { Hono } from "hono";
import { createBodyReader } from "../../src/gateway/http/body.ts";
import { addOAuthRoutes } from "../../src/gateway/http/routes/oauth.ts";
import { SYSTEM_CLOCK } from "../../src/lib/async/clock.ts";
import { createLogin, findCredential } from "../../src/storage/accounts/credentials.ts";
import { createUser, findUser } from "../../src/storage/accounts/users.ts";
import { openDatabase } from "../../src/storage/open_database.ts";
import {
  buildAuthorizationRequest,
  obtainTokens,
  REDIRECT_URI,
  refreshTokens,
} from "../support/oauth_client.ts";
import { createCookieClient } from "../support/visitor.ts";

const CLIENT_ID = "https://publisher.example/client.json";
const DOCUMENT = { client_id: CLIENT_ID, client_name: "Published client", redirect_uris: [REDIRECT_URI] };

/** Serves the routes for a signed-in user. `host.response` is what the egress process returns. */
async function startRoutes(tokenPolicy = {}) {
  const resources = new AsyncDisposableStack();
  const dir = await Deno.makeTempDir({ prefix: "bulkhead-oauth-" });
  resources.defer(() => Deno.remove(dir, { recursive: true }));
  const db = resources.use(await openDatabase({ kind: "sqlite", dir }));
  await createUser(db, { id: "alice", username: "alice", isAdmin: false });
  const secret = await createLogin(db, await findUser(db, "alice"), 1, { via: "command" });
  const caller = {
    principal: { userId: "alice" },
    loginId: (await findCredential(db, "login", { secret })).id,
  };
  const host = { response: { status: 200, text: JSON.stringify(DOCUMENT) } };
  const app = new Hono().onError((error, c) => c.json({ detail: error.message }, error.status ?? 500));
  addOAuthRoutes(app, app, {
    db,
    config: { server: { trustedProxies: [] }, auth: { tokens: tokenPolicy } },
    bodyReader: createBodyReader(SYSTEM_CLOCK),
    egress: { fetchPublicDocument: () => Promise.resolve(host.response) },
  });
  const options = { hostname: "127.0.0.1", port: 0, onListen() {} };
  const server = resources.use(Deno.serve(options, (request) => app.fetch(request, { caller })));
  const base = `http://127.0.0.1:${server.addr.port}`;
  const user = createCookieClient(base);
  const getConsent = (overrides) =>
    user.get(`/api/oauth/consent${buildAuthorizationRequest(CLIENT_ID, overrides).query}`);
  return Object.assign(resources, { base, user, host, getConsent });
}

Deno.test("the consent request names the document's client, its publisher and the redirect host", async () => {
  await using routes = await startRoutes();
  assert.partialDeepStrictEqual((await routes.getConsent()).body, {
    client_name: "Published client",
    client_host: "publisher.example",
    redirect_host: "client.example",
    error: null,
  });
});

Deno.test("such a client gets tokens, and refreshes them while its document is unavailable", async () => {
  await using routes = await startRoutes();
  const tokens = await obtainTokens(routes.base, routes.user, CLIENT_ID);
  routes.host.response = { status: 503, text: "" };
  assert.equal((await refreshTokens(routes.base, tokens)).status, 200);
});

Deno.test("its request must name a redirect URI of the document", async () => {
  await using routes = await startRoutes();
  for (const redirect_uri of [undefined, "https://other.example/callback"]) {
    assert.match((await routes.getConsent({ redirect_uri })).body.detail, /"redirect_uri"/);
  }
});

Deno.test("a redirect, or a body that is not JSON, is refused with its reason", async () => {
  await using routes = await startRoutes();
  const cases = [[{ status: 302, text: JSON.stringify(DOCUMENT) }, /status 302/], [
    { status: 200, text: "<" },
    /not JSON/,
  ]];
  for (const [response, reason] of cases) {
    routes.host.response = response;
    assert.match((await routes.getConsent()).body.detail, reason);
  }
});

Deno.test("a grant that is older than auth.tokens.max_days is not refreshed", async () => {
  const policy = { maxDays: 1 };
  await using routes = await startRoutes(policy);
  const tokens = await obtainTokens(routes.base, routes.user, CLIENT_ID);
  policy.maxDays = 0;
  assert.match((await refreshTokens(routes.base, tokens)).body.error_description, /max_days/);
});
