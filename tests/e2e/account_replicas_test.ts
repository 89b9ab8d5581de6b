import assert from "node:assert/strict";
import { SKIP_WITHOUT_POSTGRES, startPostgres } from "../support/postgres.ts";
import { createClient, createHome, PASSWORD, startServer, waitUntil } from "../support/server.ts";
import { createCookieClient, createSignedInClient } from "../support/visitor.ts";

const getAuthStatus = async (caller) => (await caller.get("/api/auth/me")).status;

const test = (name, body) => Deno.test(name, { ignore: SKIP_WITHOUT_POSTGRES }, body);
const resources = new AsyncDisposableStack();
let cluster, home, firstReplica, secondReplica;

Deno.test.beforeAll(async () => {
  if (SKIP_WITHOUT_POSTGRES) return;
  cluster = resources.use(await startPostgres());
  const config = { storage: { url: cluster.url } };
  home = resources.use(await createHome({ config }));
  const otherHome = resources.use(await createHome({ config }));
  firstReplica = resources.use(await startServer(home));
  secondReplica = resources.use(await startServer(otherHome));
});
Deno.test.afterAll(() => resources.disposeAsync());

// Keep this test first: it needs a database with no account.
test("a set-up link works on another replica, and a race creates one admin", async () => {
  const waitForSetupToken = ({ stdout }) =>
    waitUntil(() => stdout.join("\n").match(/\/setup#token=(\S+)/)?.[1]);
  const postSetup = (server, token, username, password = PASSWORD) =>
    createCookieClient(server.url).post("/api/auth/setup", { token, username, password });
  const needsSetup = async () =>
    (await createClient(secondReplica.url).get("/api/auth/status")).body.needs_setup;
  const links = [await waitForSetupToken(firstReplica), await waitForSetupToken(secondReplica)];
  assert.equal((await postSetup(firstReplica, "made-up", "root")).status, 403);
  assert.equal((await postSetup(secondReplica, links[0], "root", "short")).status, 422);
  assert.equal(await needsSetup(), true);
  const race = await Promise.all([
    postSetup(secondReplica, links[0], "root1"),
    postSetup(firstReplica, links[1], "root2"),
  ]);
  assert.deepEqual(race.map(({ status }) => status).sort(), [200, 403]);
  const winner = race.find(({ status }) => status === 200);
  assert.equal(winner.body.is_admin, true);
  assert.match(winner.headers.get("set-cookie"), /access_token=/);
  assert.equal(await needsSetup(), false);
});

// tests/unit/lookup_cache_test.ts checks the time limit.
test("each kind of revocation reaches a replica that has cached the credential", async () => {
  const copyLoginToSecondReplica = (user) =>
    createCookieClient(secondReplica.url, { cookie: `access_token=${user.jar.get("access_token").value}` });
  await home.run(["users", "add", "alice", "--password-stdin"], { input: PASSWORD });
  const bobsToken = await home.addUser("bob");
  const [alice, loggedOut, stale] = await Promise.all(
    [1, 2, 3].map(() => createSignedInClient(firstReplica.url, "alice")),
  );
  const { body: extraToken } = await alice.post("/api/auth/tokens", { name: "spare", expires_in_days: 1 });
  const revocations = [
    [
      createClient(secondReplica.url, extraToken.token),
      () => alice.call("DELETE", `/api/auth/tokens/${extraToken.id}`),
    ],
    [copyLoginToSecondReplica(loggedOut), () => loggedOut.post("/api/auth/logout")],
    [
      copyLoginToSecondReplica(stale),
      () => alice.post("/api/auth/password", { current_password: PASSWORD, new_password: PASSWORD }),
    ],
    [createClient(secondReplica.url, bobsToken), () => home.run(["users", "disable", "bob"])],
  ];
  for (const [caller, revoke] of revocations) {
    assert.equal(await getAuthStatus(caller), 200);
    await revoke();
  }
  for (const [caller] of revocations) await waitUntil(async () => await getAuthStatus(caller) === 401);
  assert.equal(await getAuthStatus(copyLoginToSecondReplica(alice)), 200);
});

test("wrong passwords are counted across replicas, also for an unknown username", async () => {
  const attempts = await Promise.all(
    Array.from(
      { length: 14 },
      (_, index) => createCookieClient([firstReplica, secondReplica][index % 2].url).login("nobody"),
    ),
  );
  assert.equal(attempts.filter(({ status }) => status === 429).length, 4);
});

// Keep this test last: `secondReplica` may not have reconnected when it ends.
test("a database outage gives 503, and revokes no credential", async () => {
  const token = await home.addUser("carol");
  await cluster.stop();
  assert.equal((await createClient(firstReplica.url, token).get("/api/plugins")).status, 503);
  assert.equal((await createCookieClient(firstReplica.url).login("carol")).status, 503);
  assert.equal((await createClient(firstReplica.url).get("/api/plugins")).status, 401);
  await cluster.start();
  await waitUntil(async () => await getAuthStatus(createClient(firstReplica.url, token)) === 200);
});
