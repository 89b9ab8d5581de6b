import assert from "node:assert/strict";
import {
  connectOAuth,
  createClientEntry,
  disconnect,
  getListing,
  saveSecret,
  startOAuthProvider,
  startService,
} from "../support/credentials.ts";
import { SKIP_WITHOUT_POSTGRES, startPostgres } from "../support/postgres.ts";
import { listChildProcesses, SKIP_WITHOUT_PROCFS } from "../support/processes.ts";
import { createHome, sleep, startServer, waitUntil } from "../support/server.ts";
import { createSignedInClient } from "../support/visitor.ts";

const ignore = SKIP_WITHOUT_POSTGRES || SKIP_WITHOUT_PROCFS;
const test = (name, body) => Deno.test(name, { ignore }, body);
const resources = new AsyncDisposableStack();
const tokens = {};
let service, provider, home, first, second, browser;

Deno.test.beforeAll(async () => {
  if (ignore) return;
  service = resources.use(startService());
  provider = resources.use(await startOAuthProvider());
  const { url } = resources.use(await startPostgres());
  const origins = [service.origin];
  const config = {
    storage: { url },
    connections: { tracker: { origins }, calendar: { origins, oauth2: provider.config } },
    plugins: ["tracker", "calendar"].map((name) => createClientEntry(name, service)),
  };
  home = resources.use(await createHome({ config }));
  for (const name of ["alice", "bob"]) tokens[name] = await home.addUser(name);
  [first, second] = await Promise.all(
    [0, 1].map(async () => resources.use(await startServer(home, { tokens }))),
  );
  provider.serveClient(first.url);
  browser = await createSignedInClient(first.url, "alice");
});
Deno.test.afterAll(() => resources.disposeAsync());

/** Connects alice, and waits until her token has expired. */
async function connectWithExpiredToken() {
  provider.interceptToken = undefined;
  provider.tokenLifetimeSeconds = 1;
  await connectOAuth(browser, "calendar");
  provider.tokenLifetimeSeconds = 600;
  await sleep(1000);
}

test("50 calls on two replicas at a token's expiry cause one refresh", async () => {
  await connectWithExpiredToken();
  provider.interceptToken = (_context, next) => sleep(200).then(next);
  await Promise.all(
    Array.from(
      { length: 50 },
      (_, index) => service.receiveToken([first, second][index % 2].as("alice"), "calendar"),
    ),
  );
  assert.equal(provider.countRefreshes(), 1);
  assert.deepEqual(service.tokens.slice(-50), Array(50).fill(provider.grants.at(-1).access_token));
});

test("a provider's outage fails calls for its duration, and loses no connection", async () => {
  await connectWithExpiredToken();
  provider.interceptToken = (context) => context.status = 503;
  const alice = first.as("alice");
  const { status, body } = await alice.action("calendar", "request");
  assert.deepEqual([status, body.detail], [
    503,
    'The connection "calendar" is temporarily unavailable. Try again shortly.',
  ]);
  assert.equal((await getListing(alice, "calendar")).state, "connected");
  provider.interceptToken = undefined;
  await waitUntil(async () => (await alice.action("calendar", "noop")).status === 200);
  assert.equal(await service.receiveToken(alice, "calendar"), provider.grants.at(-1).access_token);
});

test("a refused refresh asks the user to reconnect, on every replica", async () => {
  await connectWithExpiredToken();
  await (await provider.app.RefreshToken.find(provider.grants.at(-1).refresh_token)).destroy();
  const { status, body } = await first.as("alice").action("calendar", "noop");
  assert.deepEqual([status, body.connection], [428, "calendar"]);
  assert.match(body.detail, /Reconnect it/);
  assert.equal((await getListing(second.as("alice"), "calendar")).state, "reconnect");
  await connectOAuth(browser, "calendar");
  assert.equal(
    await service.receiveToken(first.as("alice"), "calendar"),
    provider.grants.at(-1).access_token,
  );
});

test("a removed credential stops a background request on another replica", async () => {
  await saveSecret(first.as("bob"), "tracker", "bob-s3cret");
  await second.as("bob").action("tracker", "poll");
  await waitUntil(() => service.tokens.includes("bob-s3cret"));
  await disconnect(first.as("bob"), "tracker");
  await waitUntil(async () => {
    service.tokens.length = 0;
    await sleep(300);
    return !service.tokens.includes("bob-s3cret");
  });
  await waitUntil(async () => (await second.as("bob").action("tracker", "noop")).status === 428);
});

test("removing a user removes their credentials", async () => {
  await saveSecret(first.as("bob"), "tracker", "bob-s3cret");
  await home.run(["users", "remove", "bob"]);
  assert.match(
    await home.run(["connections", "list"]),
    /^tracker +per_user +secret +- +missing [^\n]*\ncalendar [^\n]*$/m,
  );
});

// tests/unit/credential_refresh_test.ts covers a crash before the provider has answered.
test("kill -9 after the provider has rotated the refresh token leaves a clear request to reconnect", async () => {
  await connectWithExpiredToken();
  provider.interceptToken = async (_context, next) => {
    provider.interceptToken = undefined;
    await next();
    for (const { pid } of listChildProcesses(second.pid)) Deno.kill(pid, "SIGKILL");
    await second.stop("SIGKILL");
  };
  await assert.rejects(second.as("alice").action("calendar", "noop"));
  const { status, body } = await first.as("alice").action("calendar", "noop");
  assert.equal(status, 428);
  assert.match(body.detail, /Reconnect it/);
});
