/** Sign-in as it is deployed: behind nginx with TLS, with an identity provider that has a certificate of a private CA. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { prepareNginx, SKIP_WITHOUT_NGINX } from "../support/nginx.ts";
import { passProvider, startOidcProvider } from "../support/oidc.ts";
import { createHome, seedUsers, startServer } from "../support/server.ts";
import { createCertificate } from "../support/tls_server.ts";
import { createCookieClient } from "../support/visitor.ts";

const test = (name, fn) => Deno.test({ name, fn, ignore: SKIP_WITHOUT_NGINX });
const resources = new AsyncDisposableStack();
let home, nginx, client;

Deno.test.beforeAll(async () => {
  if (SKIP_WITHOUT_NGINX) return;
  home = resources.use(await createHome());
  nginx = resources.use(await prepareNginx());
  const accounts = { ada: { preferred_username: "ada", groups: ["operators"] } };
  const provider = resources.use(await startOidcProvider(accounts, createCertificate(home.root, "ca")));
  provider.serveClient(nginx.url);
  await home.configure({
    server: { public_url: nginx.url, trusted_proxies: ["127.0.0.1"] },
    auth: { oidc: provider.config },
  });
  await seedUsers(home);
  const caFile = join(home.root, "ca.pem");
  const server = resources.use(await startServer(home, { env: { DENO_CERT: caFile } }));
  await nginx.start(server, server);
  client = resources.use(
    Deno.createHttpClient({ caCerts: [...nginx.caCerts, await Deno.readTextFile(caFile)] }),
  );
});
Deno.test.afterAll(() => resources.disposeAsync());

const createBrowser = () => createCookieClient(nginx.url, {}, { client });

function assertSecureCookies({ headers }) {
  assert.notDeepEqual(headers.getSetCookie(), []);
  for (const cookie of headers.getSetCookie()) assert.match(cookie, /; Path=\/bulkhead\b.*; Secure/);
}

test("single sign-on with an https provider sets only Secure cookies", async () => {
  const ada = createBrowser();
  const start = await ada.get("/api/auth/oidc/login?next=/workspace/account");
  assertSecureCookies(start);
  assert.match(start.headers.get("location"), /^https:\/\/127\.0\.0\.1:/);
  const response = await ada.get(await passProvider(ada, { account: "ada" }, start.headers.get("location")));
  assertSecureCookies(response);
  assert.equal(response.headers.get("location"), `${nginx.url}/workspace/account`);
  assert.equal((await ada.me()).body.is_admin, true);
});

test("a password sign-in and its sign-out set only Secure cookies", async () => {
  const alice = createBrowser();
  assertSecureCookies(await alice.login("alice"));
  assertSecureCookies(await alice.post("/api/auth/logout", {}, { origin: new URL(nginx.url).origin }));
  assert.equal((await alice.me()).status, 401);
});

test("an invitation's link has the public URL", async () => {
  const admin = createBrowser();
  await admin.login("admin");
  const { url } = (await admin.post("/api/admin/users", { username: "carol" })).body;
  assert.ok(url.startsWith(`${nginx.url}/password#token=`), url);
  assert.equal((await admin.get(url)).status, 200);
});

test("a provider whose certificate is not trusted signs nobody in", async () => {
  await using server = await startServer(home);
  assert.equal((await createCookieClient(server.url).get("/api/auth/oidc/login")).status, 502);
  await server.waitForLog(/single sign-on failed/);
});
