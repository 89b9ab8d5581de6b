/** Where providers put roles, and what happens to a user of the provider who is removed. */
import assert from "node:assert/strict";
import { passProvider, startOidcProvider } from "../support/oidc.ts";
import { startBulkhead } from "../support/server.ts";
import { createCookieClient } from "../support/visitor.ts";

const resources = new AsyncDisposableStack();
let provider, server;
/** Replaces the response of the userinfo endpoint. */
let userInfoStatus;
/** Moves the userinfo endpoint to a host that the config does not name. It applies to a new server only. */
let isUserInfoElsewhere = false;

const startSignInServer = () =>
  startBulkhead({
    config: {
      auth: { oidc: { ...provider.config, roles_claim: "realm_access.roles", admin_role: undefined } },
    },
  });

function serveClient({ url }) {
  provider.serveClient(url, {
    conformIdTokenClaims: false,
    claims: { openid: ["sub"], profile: ["preferred_username", "realm_access"] },
  }).use(async (context, next) => {
    await next();
    const route = context.oidc?.route;
    if (route === "userinfo" && userInfoStatus) context.status = userInfoStatus;
    if (route === "discovery" && isUserInfoElsewhere) {
      context.body.userinfo_endpoint = context.body.userinfo_endpoint.replace("127.0.0.1", "localhost");
    }
    const payload = route === "token" && provider.accounts[context.oidc.account.accountId]?.accessToken;
    if (payload) {
      context.body.access_token = `e30.${
        new TextEncoder().encode(JSON.stringify(payload)).toBase64({ alphabet: "base64url" })
      }.c2ln`;
    }
  });
}

Deno.test.beforeAll(async () => {
  provider = resources.use(await startOidcProvider({}));
  server = resources.use(await startSignInServer());
  serveClient(server);
});
Deno.test.afterEach(() => void (userInfoStatus = undefined));
Deno.test.afterAll(() => resources.disposeAsync());

async function signInAccount(account, claims = {}, { url } = server) {
  provider.accounts[account] = { preferred_username: account, ...claims };
  const user = createCookieClient(url);
  const response = await user.get(await passProvider(user, { account }));
  return { ...response, me: (await user.me()).body };
}

Deno.test("roles that are only in a JWT access token apply, as Keycloak sends them", async () => {
  const accessToken = { iss: provider.config.issuer, sub: "kay", realm_access: { roles: ["admin", "hr"] } };
  const { me } = await signInAccount("kay", { accessToken });
  assert.deepEqual([me.roles, me.is_admin], [["admin", "hr"], true]);
  assert.deepEqual(
    (await signInAccount("other", { accessToken })).me.roles,
    [],
    "the token is another subject's",
  );
});

Deno.test("roles may be an object's keys, as Zitadel sends them", async () => {
  const { me } = await signInAccount("zita", {
    realm_access: { roles: { hr: { 123: "example.com" }, off: false } },
  });
  assert.deepEqual(me.roles, ["hr"]);
});

Deno.test("an outage of the userinfo endpoint fails the sign-in, and a refusal does not", async () => {
  userInfoStatus = 503;
  assert.equal((await signInAccount("uma")).status, 502);
  userInfoStatus = 403;
  assert.deepEqual((await signInAccount("uma")).me.roles, []);
});

Deno.test("granted roles outlast a sign-in, and the provider's roles cannot be revoked here", async () => {
  const claims = { realm_access: { roles: ["staff"] } };
  await signInAccount("gus", claims);
  await server.as("admin").post("/api/admin/users/gus/roles", { grant: ["admin", "hr"] });
  const { me } = await signInAccount("gus", claims);
  assert.deepEqual([me.roles, me.is_admin], [["staff", "hr"], true]);
  assert.equal(
    (await server.as("admin").post("/api/admin/users/gus/roles", { revoke: ["staff"] })).body.code,
    "provider_role",
  );
});

Deno.test("a removed user is refused until an admin allows them, by command or by HTTP", async () => {
  const admin = server.as("admin");
  for (
    const allowUser of [
      () => server.home.run(["users", "enable", "leaver"]),
      (id) => admin.call("DELETE", `/api/admin/removed-users/${id}`),
    ]
  ) {
    const { user_id } = (await signInAccount("leaver")).me;
    await admin.call("PATCH", "/api/admin/users/leaver", { disabled: true });
    await admin.call("DELETE", "/api/admin/users/leaver");
    const { status, body } = await signInAccount("leaver", { preferred_username: "renamed" });
    assert.deepEqual([status, /This account was removed/.test(body)], [403, true]);
    await allowUser(user_id);
    const { me } = await signInAccount("leaver");
    assert.deepEqual([me.username, me.user_id === user_id], ["leaver", false]);
  }
});

Deno.test("a user with no role signs in when userinfo is on another host, as Entra ID's is", async () => {
  isUserInfoElsewhere = true;
  await using entra = await startSignInServer();
  serveClient(entra);
  const { me } = await signInAccount("enzo", {}, entra);
  assert.deepEqual([me.username, me.roles], ["enzo", []]);
});
