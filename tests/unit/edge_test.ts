/** The edge over real accounts, in the settings that a test on loopback TCP cannot have. */
import assert from "node:assert/strict";
import { Hono } from "hono";
import { createAuth } from "../../src/gateway/accounts/auth.ts";
import { createEdge, ROUTING } from "../../src/gateway/http/edge/edge.ts";
import { createLog } from "../../src/lib/log/log.ts";
import {
  createLogin,
  createToken,
  findCredential,
  revokeCredential,
} from "../../src/storage/accounts/credentials.ts";
import { createUser, findUser, listUsers } from "../../src/storage/accounts/users.ts";
import { openDatabase } from "../../src/storage/open_database.ts";
import { waitUntil } from "../support/server.ts";

let dir, db;
Deno.test.beforeEach(async () => {
  dir = await Deno.makeTempDir({ prefix: "bulkhead-edge-" });
  db = await openDatabase({ kind: "sqlite", dir });
});
Deno.test.afterEach(async () => {
  await db.close();
  await Deno.remove(dir, { recursive: true });
});

async function startEdge({ server = {}, auth: authConfig = {}, terminal = undefined } = {}) {
  const config = {
    server: { host: "127.0.0.1", corsOrigins: [], trustedProxies: [], ...server },
    auth: { passwordLogin: true, tokens: { preApproved: "everyone" }, ...authConfig },
    terminal,
  };
  const lines = [];
  const log = createLog("json", (text) => lines.push(text));
  const auth = await createAuth({ config, db, log });
  const open = new Hono(ROUTING).get("*", (c) => c.text(c.req.path, Number(c.req.query("status") ?? 200)));
  open.get("/api/open", (c) => c.text("open"));
  const api = new Hono(ROUTING).all("*", (c) => c.json(c.env.caller));
  const handle = createEdge({ config, log, auth, open, api, toErrorResponse: assert.ifError });
  const sendRequest = (url, init) =>
    handle(new Request(url, init), { remoteAddr: { hostname: "192.0.2.1" } });
  return { auth, sendRequest, readLog: () => (log.flush(), lines.join("")) };
}

async function addAlice() {
  await createUser(db, { username: "alice", isAdmin: false, passwordHash: "x" });
  return await findUser(db, "alice");
}

Deno.test("beyond loopback, probes answer under any name and nothing else does", async () => {
  const { sendRequest } = await startEdge({ server: { host: "0.0.0.0" } });
  for (const path of ["/healthz", "/readyz", "/metrics"]) {
    assert.equal(sendRequest(`http://bulkhead.default.svc:8000${path}`).status, 200);
  }
  const refused = sendRequest("http://bulkhead.default.svc:8000/");
  assert.equal(refused.status, 403);
  assert.match((await refused.json()).detail, /server\.public_url/);
});

Deno.test("under /api/, only the literal path of an open route needs no credential", async () => {
  const { sendRequest } = await startEdge();
  assert.equal((await sendRequest("http://localhost/api/open")).status, 200);
  // `open` also has the route `*`, which matches each of these.
  for (const path of ["/api/other", "/api/open/", "/api/open/x", "/api/*", "/mcp"]) {
    assert.equal(sendRequest(`http://localhost${path}`).status, 401, path);
  }
});

Deno.test("a prefix is stripped once, on a segment boundary, even if it needs escaping", async () => {
  const { sendRequest } = await startEdge({ server: { publicUrl: "https://team.example/équipe/ai" } });
  const routed = { "/équipe/ai": "/", "/équipe/ai/x?y": "/x", "/équipe/aix": "/équipe/aix", "/x": "/x" };
  for (const [path, expected] of Object.entries(routed)) {
    assert.equal(await sendRequest(`http://localhost${path}`).text(), expected);
  }
});

Deno.test("outside the API, only the first segment of a refused path is logged", async () => {
  const { sendRequest, readLog } = await startEdge();
  sendRequest("http://localhost/frames/a-ticket/x.js?status=404");
  assert.equal(JSON.parse(readLog()).path, "/frames");
});

Deno.test("a cached token is authenticated synchronously, and carries its pre-approval", async () => {
  const { sendRequest } = await startEdge();
  const alice = await addAlice();
  const { token } = await createToken(db, alice.id, { name: "t", expiresInDays: 1, preApproved: true });
  const sendTokenRequest = () =>
    sendRequest("http://localhost/api/x", { headers: { authorization: `Bearer ${token}` } });
  assert.equal((await (await sendTokenRequest()).json()).preApproved, true);
  await waitUntil(() => sendTokenRequest() instanceof Response);
});

Deno.test("auth.tokens ends an existing token that is too old, and removes its pre-approval", async () => {
  const { auth } = await startEdge({ auth: { tokens: { maxDays: 1, preApproved: "admins" } } });
  const { id } = await addAlice();
  const { token } = await createToken(db, id, { name: "t", expiresInDays: null, preApproved: true });
  const request = new Request("http://localhost", { headers: { authorization: `Bearer ${token}` } });
  assert.equal((await auth.authenticate(request, "token")).preApproved, false);
  await db.write([{ sql: "UPDATE credentials SET created_at = created_at - 86400000", params: [] }]);
  auth.clearCache();
  assert.equal(await auth.authenticate(request, "token"), undefined);
});

Deno.test("a login id is active until the login is revoked", async () => {
  const { auth } = await startEdge();
  const secret = await createLogin(db, await addAlice(), 1);
  const { id } = await findCredential(db, "login", { secret });
  assert.deepEqual([
    Boolean(await auth.findLoginPrincipal(id)),
    Boolean(await auth.findLoginPrincipal("other")),
  ], [true, false]);
  await revokeCredential(db, "login", id);
  await waitUntil(async () => !await auth.findLoginPrincipal(id));
});

Deno.test("in the terminal every request is the admin `local`, who is not an account", async () => {
  for (const preApproved of [false, true]) {
    const { auth, sendRequest } = await startEdge({ terminal: { socket: "unused", preApproved } });
    assert.equal(auth.setupToken, undefined);
    assert.deepEqual(await sendRequest("http+unix://socket/api/x", { method: "POST" }).json(), {
      principal: { userId: "local", isAdmin: true, isInternal: false, roles: [] },
      username: "local",
      preApproved,
      loginId: null,
    });
  }
  assert.deepEqual([await listUsers(db), await findUser(db, "local")], [[], undefined]);
  assert.ok((await startEdge()).auth.setupToken);
});

Deno.test("a first admin's password replaces the set-up link, and applies only once", async () => {
  assert.equal((await startEdge({ auth: { passwordLogin: false } })).auth.setupToken, undefined);
  await assert.rejects(
    startEdge({ auth: { firstAdminPassword: "short" } }),
    /first admin's password.* at least 8/,
  );
  const replicas = await Promise.all(
    [1, 2].map(() => startEdge({ auth: { firstAdminPassword: "long enough" } })),
  );
  assert.deepEqual(replicas.map(({ auth }) => auth.setupToken), [undefined, undefined]);
  const [admin] = await listUsers(db);
  assert.deepEqual([admin.username, admin.isAdmin], ["admin", true]);
  await startEdge({ auth: { firstAdminPassword: "changed since" } });
  assert.deepEqual(await listUsers(db), [admin]);
});
