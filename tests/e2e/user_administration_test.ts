import assert from "node:assert/strict";
import { createClient, PASSWORD, startBulkhead, startServer } from "../support/server.ts";
import { createCookieClient, createSignedInClient } from "../support/visitor.ts";

const USERS = "/api/admin/users";
const NEW_PASSWORD = "a new pass phrase";
let server, admin;
Deno.test.beforeAll(async () => {
  server = await startBulkhead({ config: {} });
  admin = await createSignedInClient(server.url, "admin");
});
Deno.test.afterAll(() => server[Symbol.asyncDispose]());

const getOutcome = ({ status, body }) => [status, body.code];
const getTokenStatus = async (token, url = server.url) =>
  (await createClient(url, token).get("/api/auth/me")).status;
const redeemLink = ({ url }, password, client = createCookieClient(server.url)) =>
  client.post("/api/auth/link", { token: url.split("#token=")[1], password });
const createToken = (user, fields = {}) =>
  user.post("/api/auth/tokens", { name: "t", expires_in_days: null, ...fields });
const runPasswd = (name, ...flags) =>
  server.home.run(["users", "passwd", name, "--password-stdin", ...flags], { input: NEW_PASSWORD });

/** Returns a signed-in client, with an API `token` that the gateway has not cached. */
async function addUser(username, roles = []) {
  const user = createCookieClient(server.url);
  await redeemLink((await admin.post(USERS, { username, roles })).body, PASSWORD, user);
  return Object.assign(user, { token: (await createToken(user)).body.token });
}

Deno.test("an invitation works once, even for concurrent requests, and not with a short password", async () => {
  const { body: link } = await admin.post(USERS, { username: "Inès", roles: ["hr"] });
  assert.deepEqual(getOutcome(await redeemLink(link, "short")), [422, "password_too_short"]);
  const responses = await Promise.all([1, 2, 3].map(() => redeemLink(link, PASSWORD)));
  assert.deepEqual(responses.map(({ status }) => status).sort(), [200, 403, 403]);
  assert.deepEqual((await createCookieClient(server.url).login("inès")).body.roles, ["hr"]);
});

Deno.test("bad input to the user routes is refused with a code", async () => {
  const responses = await Promise.all([
    admin.post(USERS, { username: "ALICE" }),
    admin.post(USERS, { username: "two words" }),
    admin.post(USERS, { username: "fine", roles: ["a\nb"] }),
    admin.post(`${USERS}/local/roles`, { grant: ["hr"] }),
    admin.post(`${USERS}/%00/reset`),
    server.as("admin").post(`${USERS}/alice/reset`),
    server.as("admin").post(USERS, { username: "fine" }),
  ]);
  assert.deepEqual(responses.map(getOutcome), [
    [409, "username_taken"],
    [422, "invalid_username"],
    [422, "invalid_role"],
    [404, "user_not_found"],
    [404, "user_not_found"],
    [403, "login_required"],
    [403, "login_required"],
  ]);
});

Deno.test("a reset ends the password, logins, tokens and earlier link at once", async () => {
  const user = await addUser("robbed");
  const [first, second] = [
    await admin.post(`${USERS}/robbed/reset`),
    await admin.post(`${USERS}/robbed/reset`),
  ];
  assert.deepEqual([
    (await user.me()).status,
    await getTokenStatus(user.token),
    (await user.login("robbed")).status,
  ], [401, 401, 401]);
  assert.deepEqual(getOutcome(await redeemLink(first.body, NEW_PASSWORD)), [403, "invalid_password_link"]);
  assert.equal((await redeemLink(second.body, NEW_PASSWORD)).body.username, "robbed");
});

const PASSWORD_CHANGES = {
  passwd: (name, _user, keepTokens) => runPasswd(name, ...keepTokens ? ["--keep-tokens"] : []),
  reset: (name, _user, keep_tokens) => admin.post(`${USERS}/${name}/reset`, { keep_tokens }),
  change: (_name, user, keep_tokens) =>
    user.post("/api/auth/password", { current_password: PASSWORD, new_password: NEW_PASSWORD, keep_tokens }),
};
for (const [kind, changePassword] of Object.entries(PASSWORD_CHANGES)) {
  Deno.test(`a password ${kind} revokes tokens, unless they are kept`, async () => {
    for (const [keepTokens, status] of [[undefined, 401], [true, 200]]) {
      const user = await addUser(kind + status);
      await changePassword(kind + status, user, keepTokens);
      assert.equal(await getTokenStatus(user.token), status);
    }
  });
}

Deno.test("a login that passwd has ended cannot create a token while it is cached", async () => {
  const user = await addUser("cached");
  await runPasswd("cached");
  assert.equal((await createToken(user)).status, 401);
});

Deno.test("a new password ends a lockout", async () => {
  const client = createCookieClient(server.url);
  await Promise.all(Array.from({ length: 10 }, () => client.login("bob", "not the password")));
  assert.deepEqual(getOutcome(await client.login("bob")), [429, "too_many_attempts"]);
  await runPasswd("bob");
  assert.equal((await client.login("bob", NEW_PASSWORD)).status, 200);
});

Deno.test("the last admin cannot be removed, disabled, demoted or reset", async () => {
  await admin.post(USERS, { username: "invited", roles: ["admin"] });
  for (
    const response of [
      await admin.call("DELETE", `${USERS}/admin`),
      await admin.call("PATCH", `${USERS}/admin`, { disabled: true }),
      await admin.post(`${USERS}/admin/roles`, { revoke: ["admin"] }),
      await admin.post(`${USERS}/admin/reset`),
    ]
  ) assert.deepEqual(getOutcome(response), [409, "last_admin"]);
  const { code, stderr } = await server.home.cli(["users", "remove", "admin"]);
  assert.deepEqual([code, /only admin/.test(stderr)], [1, true]);
});

Deno.test("users grant promotes a user, who can then be removed", async () => {
  const user = await addUser("deputy");
  await server.home.run(["users", "grant", "deputy", "admin"]);
  assert.equal((await createClient(server.url, user.token).get(USERS)).status, 200);
  assert.equal((await admin.call("DELETE", `${USERS}/deputy`)).status, 200);
  assert.equal(await getTokenStatus(user.token), 401);
});

Deno.test("account changes are events, from commands and from HTTP", async () => {
  await server.home.run(["users", "add", "traced", "--admin", "--password-stdin"], { input: PASSWORD });
  await server.home.run(["tokens", "create", "traced", "--pre-approved"]);
  const user = await createSignedInClient(server.url, "traced");
  await user.post("/api/auth/logout");
  await admin.post(`${USERS}/traced/roles`, { revoke: ["admin"] });
  await admin.call("PATCH", `${USERS}/traced`, { disabled: true });
  await admin.call("DELETE", `${USERS}/traced`);
  const { items } = (await admin.get("/api/admin/events")).body;
  assert.deepEqual(
    items.filter(({ target }) => target === "traced").map(({ type, user }) => `${type} ${user}`).reverse(),
    [
      "user.create null",
      "role.grant null",
      "token.create null",
      "login traced",
      "logout traced",
      "role.revoke admin",
      "user.disable admin",
      "user.remove admin",
    ],
  );
});

Deno.test("revoking a token twice succeeds", async () => {
  const { id } = (await createToken(admin)).body;
  for (let count = 0; count < 2; count++) {
    assert.equal((await admin.call("DELETE", `/api/auth/tokens/${id}`)).status, 200);
  }
  assert.match(await server.home.run(["tokens", "revoke", id]), /already revoked/);
});

Deno.test("signing out succeeds without a CSRF cookie, and after the login has ended", async () => {
  const alice = await createSignedInClient(server.url, "alice");
  const cookie = `access_token=${alice.jar.get("access_token").value}`;
  const client = createCookieClient(server.url, { cookie });
  assert.equal((await client.post("/api/auth/logout", {}, { origin: "https://other.example" })).status, 403);
  assert.equal((await client.post("/api/auth/logout")).status, 200);
  assert.equal((await alice.me()).status, 401);
  assert.equal((await alice.post("/api/auth/logout")).status, 200);
});

Deno.test("a missing CSRF cookie is set again", async () => {
  const alice = await createSignedInClient(server.url, "alice");
  for (const name of alice.jar.keys()) if (name.startsWith("csrf_token")) alice.jar.delete(name);
  await alice.me();
  assert.equal((await alice.post("/api/threads")).status, 200);
});

Deno.test("two servers on one host name keep separate logins in one cookie jar", async () => {
  await using other = await startBulkhead({ config: {} });
  const browser = await createSignedInClient(server.url, "alice");
  await browser.post(`${other.url}/api/auth/login`, { username: "bob", password: PASSWORD });
  const getUsers = () =>
    Promise.all([server, other].map(async ({ url }) => (await browser.get(`${url}/api/auth/me`)).body));
  const [alice, bob] = await getUsers();
  assert.deepEqual([alice.username, bob.username], ["alice", "bob"]);
  assert.equal((await browser.post("/api/threads", {}, { "x-csrf-token": alice.csrf_token })).status, 200);
  await browser.post(`${other.url}/api/auth/logout`);
  assert.deepEqual((await getUsers()).map(({ username }) => username), ["alice", undefined]);
});

Deno.test("auth.tokens limits new tokens, and those that exist", async () => {
  const user = await addUser("limited");
  await createToken(user, { name: "earlier", pre_approved: true });
  await server.home.configure({ auth: { tokens: { max_days: 90, pre_approved: "admins" } } });
  await using strict = await startServer(server.home);
  const limited = await createSignedInClient(strict.url, "limited");
  assert.deepEqual(getOutcome(await createToken(limited)), [422, "invalid_token_expiry"]);
  assert.deepEqual(getOutcome(await createToken(limited, { expires_in_days: 90, pre_approved: true })), [
    403,
    "pre_approval_refused",
  ]);
  assert.match(
    (await server.home.cli(["tokens", "create", "limited", "--pre-approved"])).stderr,
    /pre_approved/,
  );
  await server.home.run(["tokens", "create", "limited"]);
  const tokens = (await limited.get("/api/auth/tokens")).body;
  const getDays = ({ created_at, expires_at }) =>
    (Date.parse(expires_at) - Date.parse(created_at)) / 86_400_000;
  assert.deepEqual(tokens.map((token) => [getDays(token), token.pre_approved]), Array(3).fill([90, false]));
});
