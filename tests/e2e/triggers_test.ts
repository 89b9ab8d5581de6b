import assert from "node:assert/strict";
import { hash, randomBytes } from "node:crypto";
import { readConfigEntry, writePackage } from "../support/packages.ts";
import {
  createClient,
  createHome,
  getFixturePath,
  startBulkhead,
  startServer,
  waitUntil,
} from "../support/server.ts";
import { openRawRequest } from "../support/slow_clients.ts";

const source = Deno.readTextFileSync(getFixturePath("triggers/triggers.ts"));
const permissions = { triggers: ["schedules", "webhooks"] };
const createEntry = (name, fields = {}) => ({
  name,
  use: `${name}.ts`,
  permissions,
  config: { namespace: name },
  ...fields,
});

let server, admin, alice, bob;
Deno.test.beforeAll(async () => {
  const plugins = [
    createEntry("main"),
    createEntry("isolated", { isolation: "per_user", limits: { webhook_requests_per_second: 0.2 } }),
    createEntry("idle", { limits: { idle_timeout_seconds: 0.1 } }),
    createEntry("restricted", { access: { roles: ["admin"] } }),
    createEntry("ungranted", { permissions: { triggers: ["schedules"] } }),
    createEntry("invalid", { config: { namespace: "invalid", cron: "61 * * * *" } }),
  ];
  const files = Object.fromEntries(plugins.map(({ use }) => [use, source]));
  server = await startBulkhead({ config: { plugins }, files });
  [admin, alice, bob] = ["admin", "alice", "bob"].map(server.as);
});
Deno.test.afterAll(() => server?.[Symbol.asyncDispose]());

async function getUrl(client, name, plugin = "main") {
  const { body } = await client.get("/api/webhooks");
  return body.find((webhook) => webhook.plugin === plugin && webhook.name === name).url;
}
const deliverWebhook = (url, body = {}, headers = {}) => createClient(url).post("", body, headers);
const listCalls = async (client, prefix, { plugin = "main", shared = false } = {}) =>
  (await client.action(plugin, "list", { prefix, shared })).body.map(({ value }) => value);
const getUserId = async (client) => (await client.get("/api/plugins")).body[0].viewer_id;
const getExtension = async (name) =>
  (await admin.get("/api/extensions")).body.find((extension) => extension.name === name);

/** Starts a run, and resolves to the schedule's listing once it has finished. */
async function runSchedule(plugin, name) {
  assert.equal((await admin.post(`/api/admin/schedules/${plugin}/${name}/run`)).status, 202);
  return await waitUntil(async () =>
    (await admin.get("/api/admin/schedules")).body.find((schedule) =>
      schedule.plugin === plugin && schedule.name === name && !schedule.running
    )
  );
}

Deno.test("a webhook's handler gets the method, query, headers and exact bytes of a 1 MiB body", async () => {
  const bytes = randomBytes(1024 * 1024);
  const headers = { "x-signature": "sha256=1", authorization: "Bearer of-the-sender" };
  const { body } = await createClient(await getUrl(alice, "own")).call("PUT", "?a=1&b=%2F", bytes, headers);
  assert.deepEqual([body.method, body.url], ["PUT", "https://webhook.invalid/own?a=1&b=%2F"]);
  assert.partialDeepStrictEqual(body.headers, headers);
  assert.equal(body.digest, hash("sha256", bytes));
});

Deno.test("one sender's stalled bodies block no other webhook's", async () => {
  using connections = new DisposableStack();
  const requestLine = `POST ${new URL(await getUrl(bob, "own")).pathname}`;
  for (let count = 0; count < 40; count++) {
    connections.use(await openRawRequest(server, requestLine, "content-length: 1000000"));
  }
  const body = { padding: "x".repeat(20_000) };
  assert.equal((await deliverWebhook(await getUrl(alice, "own"), body)).status, 200);
});

Deno.test("a webhook's handler gets no cookie, token or URL secret", async () => {
  const url = await getUrl(alice, "own");
  const { body } = await deliverWebhook(url, {}, {
    cookie: "session=cookie-value",
    authorization: `Bearer ${server.tokens.bob}`,
    "x-csrf-token": "csrf-value",
    "x-original-uri": new URL(url).pathname,
  });
  assert.doesNotMatch(JSON.stringify(body), /bh_|cookie-value|csrf-value/);
});

Deno.test("a per_user webhook runs as the user whose URL it is", async () => {
  for (const client of [alice, bob]) {
    const { principal } = (await deliverWebhook(await getUrl(client, "own"))).body;
    assert.deepEqual([principal.userId, principal.isInternal], [await getUserId(client), false]);
  }
  assert.equal((await listCalls(bob, "webhook")).length, 1);
});

Deno.test("a shared webhook runs as the plugin, with the shared store", async () => {
  const { principal } = (await deliverWebhook(await getUrl(admin, "shared"))).body;
  assert.deepEqual(principal, { userId: "", isAdmin: false, isInternal: true, roles: [] });
  assert.equal((await listCalls(alice, "webhook", { shared: true })).length, 1);
});

Deno.test("a shared trigger of a per_user plugin runs in a process with no user, and has no store", async () => {
  const { last_run } = await runSchedule("isolated", "tick");
  assert.equal(last_run.outcome, "failed");
  assert.match((await server.waitForLog(/plugin call failed.*"tick"/)).error, /shared_store: true/);
  assert.deepEqual((await getExtension("isolated")).processes.map(({ user_id }) => user_id), [null]);
});

Deno.test("a member sees neither shared webhooks nor those of a plugin that they may not use", async () => {
  const { body } = await alice.get("/api/webhooks");
  assert.deepEqual([...new Set(body.map(({ scope }) => scope))], ["per_user"]);
  assert.deepEqual([...new Set(body.map(({ plugin }) => plugin))], ["main", "isolated", "idle"]);
  for (const path of ["main/shared", "restricted/own", "main/missing"]) {
    assert.equal((await alice.post(`/api/webhooks/${path}/rotate`)).status, 404);
  }
});

Deno.test("rotation replaces only the caller's URL", async () => {
  const [oldUrl, otherUrl] = [await getUrl(alice, "own"), await getUrl(bob, "own")];
  const { body: { url } } = await alice.post("/api/webhooks/main/own/rotate");
  assert.equal(await getUrl(alice, "own"), url);
  const responses = await Promise.all([oldUrl, url, otherUrl].map((each) => deliverWebhook(each)));
  assert.deepEqual(responses.map(({ status }) => status), [404, 200, 200]);
});

Deno.test("a response cannot set a cookie, redirect or run as a page", async () => {
  const headers = {
    "set-cookie": "a=b",
    location: "https://example.com/",
    refresh: "0",
    "x-accel-redirect": "/metrics",
    "content-type": "text/html",
    "content-security-policy": "default-src *",
    "x-hook-secret": "handshake",
  };
  const response = await deliverWebhook(await getUrl(alice, "respond"), {
    body: "<p>",
    init: { status: 302, headers },
  });
  assert.equal(response.status, 302);
  assert.deepEqual(Object.keys(headers).map((name) => response.headers.get(name)), [
    ...Array(4).fill(null),
    "text/plain; charset=utf-8",
    "sandbox; default-src 'none'",
    "handshake",
  ]);
});

Deno.test("a handler that returns nothing answers 204, and only a PublicError's message is sent", async () => {
  const url = await getUrl(alice, "respond");
  const inputs = [{}, { error: "public" }, { error: "other" }, { body: "x".repeat(70_000) }];
  const responses = await Promise.all(inputs.map((input) => deliverWebhook(url, input)));
  assert.deepEqual(responses.map(({ status, body }) => [status, body.detail]), [
    [204, undefined],
    [422, "Bad signature."],
    [502, "Webhook failed."],
    [502, "Plugin result exceeds 64 KiB."],
  ]);
});

Deno.test("an oversized body is refused without a call, with or without Content-Length", async () => {
  const url = await getUrl(admin, "own");
  const bytes = new Uint8Array(1024 * 1024 + 1);
  for (const body of [bytes, new Blob([bytes]).stream()]) {
    const response = await fetch(url, { method: "POST", body });
    assert.deepEqual([response.status, await response.json()], [413, {
      detail: "The webhook's body exceeds 1 MiB.",
    }]);
  }
  assert.deepEqual(await listCalls(admin, "webhook"), []);
});

Deno.test("requests past the rate limit start no process, and do not affect another user's URL", async () => {
  const url = await getUrl(bob, "own", "isolated");
  // Oversized requests use the burst of two without a call.
  for (let count = 0; count < 2; count++) await deliverWebhook(url, new Uint8Array(1024 * 1024 + 1));
  const { status, headers } = await deliverWebhook(url);
  assert.equal(status, 429);
  assert.ok(Number(headers.get("retry-after")) >= 1);
  assert.ok((await getExtension("isolated")).processes.every(({ username }) => username !== "bob"));
  assert.equal((await deliverWebhook(await getUrl(alice, "own", "isolated"))).status, 200);
});

Deno.test("a webhook and a schedule wake an idle plugin", async () => {
  const waitUntilIdle = () => waitUntil(async () => (await getExtension("idle")).state === "idle");
  await waitUntilIdle();
  assert.equal((await deliverWebhook(await getUrl(alice, "own", "idle"))).status, 200);
  await waitUntilIdle();
  assert.equal((await runSchedule("idle", "tick")).last_run.outcome, "ok");
});

Deno.test("an admin's run is listed, and leaves the next occurrence unchanged", async () => {
  const schedule = await runSchedule("main", "tick");
  assert.partialDeepStrictEqual(schedule, {
    cron: "0 0 1 1 *",
    timezone: "UTC",
    scope: "shared",
    next_run_at: `${new Date().getUTCFullYear() + 1}-01-01T00:00:00.000Z`,
    last_run: { outcome: "ok", call_count: 1, failure_count: 0 },
  });
  assert.deepEqual((await listCalls(alice, "tick", { shared: true })).map(({ isInternal }) => isInternal), [
    true,
  ]);
});

Deno.test("only an admin may list or start schedules", async () => {
  assert.equal((await alice.get("/api/admin/schedules")).status, 403);
  assert.equal((await alice.post("/api/admin/schedules/main/tick/run")).status, 403);
  assert.equal((await admin.post("/api/admin/schedules/main/missing/run")).status, 404);
});

Deno.test("a per_user schedule runs for the users who have data in the store", async () => {
  await bob.action("idle", "opt_in");
  await runSchedule("idle", "sync");
  const userIds = (await listCalls(bob, "sync", { plugin: "idle" })).map(({ userId }) => userId);
  assert.deepEqual(userIds, [await getUserId(bob)]);
  assert.deepEqual(await listCalls(admin, "sync", { plugin: "idle" }), []);
});

Deno.test("a plugin does not load without the grant, or with an invalid cron expression", async () => {
  assert.match((await getExtension("ungranted")).error, /needs permissions: \{ triggers: \[webhooks\] \}/);
  assert.match((await getExtension("invalid")).error, /Invalid schedule "tick".*"61 \* \* \* \*".*minute/);
});

Deno.test("disabling a user cancels their running webhook call, and stops their webhooks and schedules", async () => {
  await bob.action("main", "opt_in");
  const url = await getUrl(bob, "respond");
  const callCount = (await runSchedule("main", "sync")).last_run.call_count;
  const waiting = deliverWebhook(url, { waits: true });
  await server.waitForLog(/the handler is waiting/);
  await server.home.run(["users", "disable", "bob"]);
  assert.equal((await waiting).status, 502);
  assert.equal((await deliverWebhook(url)).status, 404);
  assert.equal((await runSchedule("main", "sync")).last_run.call_count, callCount - 1);
});

Deno.test("a removed user's URL is unknown", async () => {
  const url = await getUrl(alice, "own");
  await server.home.run(["users", "remove", "alice"]);
  assert.equal((await deliverWebhook(url)).status, 404);
});

Deno.test("no URL secret reaches the log", async () => {
  const url = await getUrl(admin, "respond");
  await deliverWebhook(`${url}/extra`);
  const { headers } = await deliverWebhook(url, { error: "other" });
  await server.waitForLog(new RegExp(`request refused.*"${headers.get("x-request-id")}"`));
  assert.doesNotMatch(server.stderr.join("\n"), /bh_hook/);
});

Deno.test("audit describes the triggers", async () => {
  const output = await server.home.run(["audit", "--verbose"]);
  assert.match(output, /started by +its users, and its schedules and webhooks/);
  assert.match(output, /It can answer requests from anyone who has one of its secret webhook URLs/);
});

Deno.test("dev prints a working webhook URL, and the route that runs a schedule", async () => {
  await using dev = await startServer(server.home, {
    args: ["dev", `${server.home.path}/main.ts`, "--port", "0"],
  });
  const findLine = (pattern) => waitUntil(() => pattern.exec(dev.stdout.join("\n")));
  const [, url] = await findLine(/Webhook shared: (\S+)/);
  assert.equal((await deliverWebhook(url)).status, 200);
  await findLine(/Schedule tick: .*\/api\/admin\/schedules\/main\/tick\/run/);
});

Deno.test("check lists the triggers", async () => {
  const { code, stderr } = await server.home.cli(["check", `${server.home.path}/main.ts`]);
  assert.equal(code, 0);
  assert.match(stderr, /tick \(0 0 1 1 \* UTC\).*shared, own, respond/);
});

Deno.test("an install describes the requested triggers, and writes the grant", async () => {
  await using home = await createHome({ config: {} });
  const directory = await writePackage(home, "asker", { permissions });
  const output = await home.run(["plugins", "install", directory, "--yes"]);
  assert.match(output, /run on a schedule[^]*answer requests from anyone/);
  assert.deepEqual((await readConfigEntry(home, "asker")).permissions, permissions);
});
