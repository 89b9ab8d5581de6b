import assert from "node:assert/strict";
import { join } from "node:path";
import { createClient, PASSWORD, startBulkhead } from "../support/server.ts";
import { createCookieClient, createSignedInClient } from "../support/visitor.ts";

let server;
Deno.test.beforeAll(async () => {
  server = await startBulkhead({ config: { server: { trusted_proxies: ["127.0.0.1"] } } });
});
Deno.test.afterAll(() => server[Symbol.asyncDispose]());

const createClientAtAddress = (address) => createCookieClient(server.url, { "x-forwarded-for": address });
const createToken = (user, fields = {}) =>
  user.post("/api/auth/tokens", { name: "laptop", expires_in_days: 30, ...fields });

Deno.test("signing in sets a private login cookie and a readable CSRF cookie", async () => {
  const alice = createCookieClient(server.url);
  const { status, body } = await alice.login(" Alice ");
  assert.equal(status, 200);
  assert.deepEqual(body, {
    user_id: (await server.as("alice").get("/api/auth/me")).body.user_id,
    username: "alice",
    is_admin: false,
    roles: [],
    has_password: true,
    csrf_token: alice.jar.get("csrf_token").value,
  });
  assert.deepEqual((await alice.me()).body, body);
  assert.match(alice.jar.get("access_token").line, /; Max-Age=1209600; Path=\/; HttpOnly; SameSite=Lax$/);
  assert.match(alice.jar.get("csrf_token").line, /; Path=\/; SameSite=Lax$/);
  const behindBasicAuth = await alice.get("/api/auth/me", { authorization: "Basic dTpw" });
  assert.equal(behindBasicAuth.status, 200);
});

Deno.test("a wrong password, an unknown user and the terminal's user get the same 401", async () => {
  for (const name of ["alice", "nobody", "local", "nul\0\ud800", ""]) {
    const { status, body, headers } = await createClientAtAddress("192.0.2.1").login(
      name,
      "not the password",
    );
    assert.deepEqual([status, body], [401, { detail: "Wrong username or password.", code: "invalid_login" }]);
    assert.deepEqual(headers.getSetCookie(), []);
  }
});

Deno.test("a malformed login request gets a specific error", async () => {
  const postLogin = (body) => createClient(server.url).post("/api/auth/login", body);
  assert.deepEqual((await postLogin({ username: "alice" })).body, { detail: '"password" must be a string.' });
  assert.equal((await postLogin("username=alice")).status, 422);
  assert.equal((await postLogin({ username: "alice", password: "x".repeat(40_000) })).status, 413);
});

Deno.test("another site's page cannot sign a browser in or use the set-up route", async () => {
  const form = { token: "x", username: "alice", password: PASSWORD };
  for (const origin of ["https://other.example", "null", "http://127.0.0.1:1"]) {
    for (const path of ["/api/auth/login", "/api/auth/setup"]) {
      const { status, body } = await createCookieClient(server.url).post(path, form, { origin });
      assert.equal(status, 403);
      assert.match(body.detail, /origin/);
    }
  }
  assert.equal(
    (await createCookieClient(server.url).post("/api/auth/login", form, { origin: server.url })).status,
    200,
  );
});

Deno.test("a cookie needs its own CSRF token on unsafe methods, and is not enough for /mcp", async () => {
  const alice = await createSignedInClient(server.url, "alice");
  const login = `access_token=${alice.jar.get("access_token").value}`;
  for (
    const headers of [
      { "x-csrf-token": undefined },
      { "x-csrf-token": "wrong" },
      { "x-csrf-token": "planted", cookie: `${login}; csrf_token=planted` },
      { cookie: login },
    ]
  ) {
    // Signing out needs no CSRF cookie.
    if (headers.cookie !== login) {
      assert.equal((await alice.post("/api/auth/logout", {}, headers)).status, 403);
    }
    assert.equal((await alice.call("DELETE", "/api/auth/tokens/0", undefined, headers)).status, 403);
  }
  assert.equal((await alice.get("/api/auth/me", { "x-csrf-token": undefined })).status, 200);
  assert.equal((await alice.post("/mcp")).status, 401);
});

Deno.test("signing out ends the login at once, even for a copy of its cookie", async () => {
  const alice = await createSignedInClient(server.url, "alice");
  const secret = alice.jar.get("access_token").value;
  const copy = createCookieClient(server.url, {
    cookie: `access_token=other-program; access_token=${secret}`,
  });
  assert.equal((await copy.me()).status, 200);
  assert.equal(
    (await createClient(server.url, secret).get("/api/auth/me")).status,
    401,
    "a login is not a token",
  );
  assert.equal((await alice.post("/api/auth/logout")).status, 200);
  assert.equal(alice.jar.has("access_token"), false);
  assert.equal((await copy.me()).status, 401);
});

Deno.test("a user creates, lists and revokes only their own tokens", async () => {
  const alice = await createSignedInClient(server.url, "alice");
  const { token, ...listing } = (await createToken(alice, { name: "我的 laptop", pre_approved: true })).body;
  assert.equal(listing.name, "我的 laptop");
  assert.equal(listing.pre_approved, true);
  assert.equal(Date.parse(listing.expires_at) - Date.parse(listing.created_at), 30 * 86_400_000);
  assert.deepEqual((await alice.get("/api/auth/tokens")).body[0], listing);
  const { body: me } = await createClient(server.url, token).get("/api/auth/me");
  assert.deepEqual([me.username, me.csrf_token], ["alice", null]);

  const path = `/api/auth/tokens/${listing.id}`;
  assert.equal((await server.as("bob").get("/api/auth/tokens")).body.length, 1);
  await server.as("bob").call("DELETE", path);
  assert.deepEqual((await alice.get("/api/auth/tokens")).body[0], listing);
  assert.equal((await alice.call("DELETE", "/api/auth/tokens/%00")).status, 404);
  assert.equal((await alice.call("DELETE", path)).status, 200);
  assert.equal((await createClient(server.url, token).get("/api/auth/me")).status, 401);
});

Deno.test("a token request needs a valid name, expiry and pre_approved", async () => {
  const alice = await createSignedInClient(server.url, "alice");
  assert.equal((await createToken(alice, { expires_in_days: null })).body.expires_at, null);
  for (const days of [undefined, 0, 1.5, 3651, "30"]) {
    assert.equal((await createToken(alice, { expires_in_days: days })).status, 422, `${days}`);
  }
  for (const fields of [{ name: " " }, { name: "a\0" }, { name: "n".repeat(101) }, { pre_approved: "no" }]) {
    assert.equal((await createToken(alice, fields)).status, 422);
  }
});

Deno.test("a token cannot create a token", async () => {
  assert.equal((await createToken(server.as("admin"))).status, 403);
});

Deno.test("changing the password ends the user's other logins at once", async () => {
  const [currentLogin, otherLogin] = [
    await createSignedInClient(server.url, "bob"),
    await createSignedInClient(server.url, "bob"),
  ];
  const changePassword = (current_password, new_password) =>
    currentLogin.post("/api/auth/password", { current_password, new_password });
  assert.equal((await changePassword("not the password", "a new pass phrase")).status, 403);
  assert.equal((await changePassword(PASSWORD, "short")).status, 422);
  assert.equal((await otherLogin.me()).status, 200);
  assert.equal((await changePassword(PASSWORD, "caf\u00e9 au lait")).status, 200);
  assert.deepEqual([(await currentLogin.me()).status, (await otherLogin.me()).status], [200, 401]);
  assert.equal((await otherLogin.login("bob")).status, 401);
  assert.equal((await otherLogin.login("bob", "cafe\u0301 au lait")).status, 200);
});

Deno.test("concurrent wrong passwords are rate limited, and do not lock the owner out", async () => {
  const owner = createClientAtAddress("198.51.100.7");
  assert.equal((await owner.login("admin")).status, 200);
  const attempts = await Promise.all(
    Array.from(
      { length: 14 },
      (_, index) => createClientAtAddress("198.51.100.7").login("ADMIN", `guess ${index}`),
    ),
  );
  assert.deepEqual(attempts.map(({ status }) => status).sort(), [
    ...Array(10).fill(401),
    ...Array(4).fill(429),
  ]);

  const refused = await createClientAtAddress("203.0.113.9, 198.51.100.7").login("admin");
  assert.equal(refused.status, 429, "neither the right password nor a made-up first hop helps");
  assert.ok(Number(refused.headers.get("retry-after")) > 60);
  const otherUser = createClientAtAddress("198.51.100.7");
  assert.equal((await otherUser.login("alice")).status, 200);
  assert.equal((await otherUser.login("admin")).status, 429, "a device is known for one account only");
  assert.equal((await owner.login("admin")).status, 200);
  assert.equal((await createClientAtAddress("198.51.100.8").login("admin")).status, 200);
});

Deno.test("neither the database nor the log contains a password, token or login", async () => {
  const alice = await createSignedInClient(server.url, "alice");
  const { token, id } = (await createToken(alice)).body;
  await server.waitForLog(new RegExp(id));
  const dir = join(server.home.path, "db");
  const stored = [...Deno.readDirSync(dir)].map(({ name }) => Deno.readTextFileSync(join(dir, name))).join();
  assert.ok(stored.includes(id));
  for (const secret of [PASSWORD, token, alice.jar.get("access_token").value]) {
    assert.ok(!stored.includes(secret) && !server.stderr.join().includes(secret));
  }
});
