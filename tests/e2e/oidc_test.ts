import assert from "node:assert/strict";
import { passProvider, startOidcProvider } from "../support/oidc.ts";
import { createClient, createHome, startBulkhead, startServer } from "../support/server.ts";
import { createCookieClient } from "../support/visitor.ts";

let provider, server;

const startOidcServer = () =>
  startBulkhead({ config: { auth: { password_login: false, oidc: provider.config } } });

// The gateway caches the provider's discovery document, so a test that changes the document starts its own server.
Deno.test.beforeAll(async () => {
  provider = await startOidcProvider({
    "s-1": { preferred_username: "Zoë Q", groups: ["staff", "operators"] },
    "s-2": { preferred_username: "admin", email: "admin" },
    "s-3": { email: "sam@example.com", groups: "staff" },
  });
  server = await startOidcServer();
});
Deno.test.beforeEach(() => void provider.serveClient(server.url));
Deno.test.afterAll(() => Promise.all([server, provider].map((each) => each[Symbol.asyncDispose]())));

async function signInAccount(account, next = "", target = server) {
  const user = createCookieClient(target.url);
  const callback = await passProvider(
    user,
    { account },
    `/api/auth/oidc/login?${new URLSearchParams({ next })}`,
  );
  const response = await user.get(callback);
  return { user, response, me: (await user.me()).body };
}

/** The logged error of a failed sign-in, found by the request id on its page. */
async function getLoggedReason({ status, headers, body }, target = server) {
  const id = headers.get("x-request-id");
  assert.deepEqual([status, body.includes(id)], [502, true]);
  return (await target.waitForLog(new RegExp(`sign-on failed.*"${id}"`))).error;
}

Deno.test("with password_login off, only single sign-on and tokens are accepted", async () => {
  const anonymous = createCookieClient(server.url);
  const { body } = await anonymous.get("/api/auth/status");
  assert.deepEqual(body, { needs_setup: false, password_login: false, oidc: true });
  assert.equal((await anonymous.login("alice")).status, 403);
  assert.equal((await server.as("alice").get("/api/auth/me")).status, 200);
});

Deno.test("a sign-in creates an account whose roles follow the provider's claim", async () => {
  const first = await signInAccount("s-1", "/workspace/chats/7?tab=a#b");
  assert.equal(first.response.headers.get("location"), `${server.url}/workspace/chats/7?tab=a#b`);
  const { user_id, csrf_token: _, ...profile } = first.me;
  assert.deepEqual(profile, {
    username: "Zoë-Q",
    is_admin: true,
    roles: ["staff", "operators"],
    has_password: false,
  });
  const { token } = (await first.user.post("/api/auth/tokens", { name: "t", expires_in_days: 1 })).body;
  assert.equal((await createClient(server.url, token).get("/api/extensions")).status, 200);

  provider.accounts["s-1"] = { preferred_username: "renamed", groups: ["staff"] };
  const { me } = await signInAccount("s-1");
  assert.deepEqual([me.user_id, me.is_admin, me.roles], [user_id, false, ["staff"]]);
  assert.equal((await first.user.me()).body.is_admin, false);
  assert.equal((await createClient(server.url, token).get("/api/extensions")).status, 403);
});

Deno.test("a provider's user never becomes the password account of the same name", async () => {
  const { me } = await signInAccount("s-2");
  assert.notEqual(me.user_id, (await server.as("admin").get("/api/auth/me")).body.user_id);
  assert.match(me.username, /^admin-[\da-f]{8}$/);
  assert.equal(me.is_admin, false);
});

Deno.test("a callback works once, and only in the browser that began the sign-in", async () => {
  const [user, other] = [createCookieClient(server.url), createCookieClient(server.url)];
  const callback = await passProvider(user, { account: "s-3" });
  const [name, flow] = [...user.jar].find(([name]) => name.startsWith("oidc_"));
  const othersCallback = new URL(await passProvider(other, { account: "s-1" }));

  assert.equal((await other.get(callback)).status, 400);
  const altered = `${name}=${flow.value.replace("next", "nExt")}`;
  assert.equal((await other.get(callback, { cookie: altered })).status, 400);
  othersCallback.searchParams.set("code", new URL(callback).searchParams.get("code"));
  assert.equal((await other.get(othersCallback.href)).status, 502, "PKCE ties the code to its browser");

  assert.equal((await user.get(callback)).status, 302);
  assert.equal((await other.get(callback, { cookie: `${name}=${flow.value}` })).status, 502);
  assert.deepEqual([(await user.me()).status, (await other.me()).status], [200, 401]);
});

Deno.test("an ID token that was issued for another nonce is refused", async () => {
  const user = createCookieClient(server.url);
  const authorize = new URL((await user.get("/api/auth/oidc/login")).headers.get("location"));
  authorize.searchParams.set("nonce", "another");
  const response = await user.get(await passProvider(user, { account: "s-3" }, authorize.href));
  assert.match(await getLoggedReason(response), /nonce/);
});

Deno.test("`next` cannot lead to another site", async () => {
  const { response, me } = await signInAccount("s-3", "//other.example/");
  assert.deepEqual([me.username, response.headers.get("location")], ["sam@example.com", `${server.url}/`]);
});

Deno.test("no `next` makes a cookie too large for a browser or a proxy", async () => {
  for (const unit of ["a", "%D0%B0", "&", "\\"]) {
    const next = `/?${unit.repeat(990 / unit.length)}`;
    const { headers } = await createCookieClient(server.url).get(
      `/api/auth/oidc/login?${new URLSearchParams({ next })}`,
    );
    assert.ok(headers.get("set-cookie").length < 3072, unit);
  }
  const next = `/?${"%D0%B0".repeat(160)}`;
  assert.equal((await signInAccount("s-3", next)).response.headers.get("location"), server.url + next);
});

Deno.test("a cancelled sign-in gets an error page", async () => {
  const user = createCookieClient(server.url);
  const cancelled = await user.get(await passProvider(user, { cancel: "yes" }));
  assert.equal(cancelled.status, 403);
  assert.match(cancelled.body, /<p>The sign-in was cancelled/);
});

Deno.test("a disabled account gets an error page, and no login", async () => {
  await server.home.run(["users", "disable", (await signInAccount("leaver")).me.username]);
  const { response, me } = await signInAccount("leaver");
  assert.match(response.body, /This account is disabled/);
  assert.deepEqual(me, { detail: "Authentication required." });
});

Deno.test("a sign-in begun on one replica is finished by another", async () => {
  await using replica = await startServer(server.home);
  const user = createCookieClient(server.url);
  const callback = await passProvider(user, { account: "s-3" });
  // As a proxy would: another process, under the same host name.
  using proxy = Deno.createHttpClient({ allowHost: true });
  const cookie = [...user.jar].map(([name, { value }]) => `${name}=${value}`).join("; ");
  const response = await fetch(callback.replace(server.url, replica.url), {
    client: proxy,
    headers: { host: new URL(server.url).host, cookie },
    redirect: "manual",
  });
  assert.equal(response.status, 302);
  assert.match(response.headers.get("set-cookie"), /access_token=bh_login_/);
});

Deno.test("an http issuer on another machine stops start-up", async () => {
  const oidc = { issuer: "http://login.example.com", client_id: "bulkhead" };
  await using home = await createHome({ config: { auth: { oidc } } });
  const { code, stderr } = await home.cli(["serve", "--port", "0"]);
  assert.notEqual(code, 0);
  assert.match(stderr, /config.yaml:\d+: auth.oidc.issuer must be an https/);
});

Deno.test("a provider that accepts only Basic, and puts its claims in the ID token, works too", async () => {
  const features = { devInteractions: { enabled: false }, userinfo: { enabled: false } };
  await using uncached = await startOidcServer();
  provider.serveClient(uncached.url, { clientAuthMethods: ["client_secret_basic"], features });
  assert.deepEqual((await signInAccount("s-3", "", uncached)).me.roles, ["staff"]);
});

Deno.test("what the ID token lacks comes from the userinfo endpoint, also inside a claim that both have", async () => {
  const info = { preferred_username: "ines", access: { bulkhead: ["operators"] } };
  const idTokens = {
    partial: { preferred_username: "", access: { other: [] } },
    empty: { preferred_username: "ida", access: { bulkhead: null } },
    whole: { access: { bulkhead: [] } },
  };
  await using nested = await startBulkhead({
    config: { auth: { oidc: { ...provider.config, roles_claim: "access.bulkhead" } } },
  });
  provider.serveClient(nested.url, {
    conformIdTokenClaims: false,
    claims: { openid: ["sub"], profile: ["preferred_username", "access"] },
    findAccount: (_context, sub) => ({
      accountId: sub,
      claims: (use) => ({ sub, ...use === "userinfo" ? info : idTokens[sub] }),
    }),
  });
  const results = [];
  for (const account of Object.keys(idTokens)) {
    const user = createCookieClient(nested.url);
    await user.get(await passProvider(user, { account }));
    const { username, is_admin } = (await user.me()).body;
    results.push([username.split("-")[0], is_admin]);
  }
  assert.deepEqual(results, [["ines", true], ["ida", true], ["ines", false]]);
});

Deno.test("a wrong client secret is explained in the log, without the secret", async () => {
  const redirect_uris = [`${server.url}/api/auth/oidc/callback`];
  provider.serveClient(server.url, {
    clients: [{ client_id: "bulkhead", client_secret: "new", redirect_uris }],
  });
  assert.match(await getLoggedReason((await signInAccount("s-3")).response), /invalid_client/);
  assert.ok(!server.stderr.join().includes(provider.config.client_secret));
});

Deno.test("an endpoint on a host that the gateway may not reach is explained in the log", async () => {
  await using uncached = await startOidcServer();
  provider.serveClient(uncached.url).use(async (context, next) => {
    await next();
    if (context.oidc?.route !== "discovery") return;
    context.body.token_endpoint = context.body.token_endpoint.replace("127.0.0.1", "localhost");
  });
  assert.match(
    await getLoggedReason((await signInAccount("s-3", "", uncached)).response, uncached),
    /localhost:\d+.*auth\.oidc\.extra_hosts/,
  );
});
