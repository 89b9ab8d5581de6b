import assert from "node:assert/strict";
import { join } from "node:path";
import { createProbeEntry } from "../support/faults.ts";
import {
  createClient,
  createHome,
  getFixturePath,
  seedUsers,
  startServer,
  waitUntil,
} from "../support/server.ts";

const KIB = 1024;
const createNamedProbeEntry = (name, config, more) =>
  createProbeEntry(config, { name, use: `${getFixturePath("core/probe.ts")}:${name}`, ...more });
let home, server, alice, bob;

Deno.test.beforeAll(async () => {
  home = await createHome();
  await home.configure({
    server: { metrics_token: "scraper-token-0123456789" },
    plugins: [
      createProbeEntry(),
      createNamedProbeEntry("second", { namespace: "off", enabled: undefined }),
      createNamedProbeEntry("third", { namespace: "small" }, {
        limits: { concurrency: 4, action_result_kib: 1, storage_mb: 1 },
        permissions: { data: true },
      }),
    ],
  });
  server = await startServer(home, { tokens: await seedUsers(home) });
  [alice, bob] = [server.as("alice"), server.as("bob")];
});
Deno.test.afterAll(() => server.stop().then(home[Symbol.asyncDispose]));

async function assertReply(reply, status, body) {
  const actual = await reply;
  assert.deepEqual([actual.status, actual.body], [status, status === 200 ? body : { detail: body }]);
}

/** A JSON object of exactly this many bytes. */
const createJsonOfSize = (bytes) => `{"pad":"${"x".repeat(bytes - 10)}"}`;

Deno.test("an action answers with its bare return value, and with null for nothing", async () => {
  const payload = { text: "naïve 书签 🔖 \u0000 \ud800", list: [1, null] };
  await assertReply(alice.action("probe", "echo", payload), 200, payload);
  await assertReply(alice.action("probe", "nothing"), 200, null);
});

Deno.test("a handler is told who calls, its settings and its surroundings", async () => {
  const { user_id: userId } = (await server.as("admin").get("/api/auth/me")).body;
  const { body } = await server.as("admin").action("probe", "context", { principal: { userId: "forged" } });
  assert.deepEqual({ ...body.principal, roles: [] }, { userId, isAdmin: true, isInternal: false, roles: [] });
  assert.deepEqual(body.settings, { enabled: true, shown: 7, private: "backstage" });
  assert.equal((await alice.action("probe", "context")).body.principal.isAdmin, false);
  const host = { cwd: home.cwd, mode: "server", hasUi: false, path: getFixturePath("core/probe.ts") };
  await assertReply(alice.action("probe", "host"), 200, host);
});

Deno.test("only a PublicError's text reaches the caller, and the log gets the rest", async () => {
  const throwInAction = (error) => alice.action("probe", "throw", { error, message: "For the operator." });
  await assertReply(throwInAction("InvalidInput"), 422, "Invalid plugin action input.");
  await assertReply(throwInAction("PublicError"), 422, "For the operator.");
  await assertReply(throwInAction("Error"), 502, "Plugin action failed.");
  const { plugin, name, error, stack } = await server.waitForLog(/plugin call failed.*For the operator/);
  assert.deepEqual([plugin, name, error], ["probe", "throw", "Error: For the operator."]);
  assert.match(stack, /probe\.ts:\d+/);
});

Deno.test("a body must be a JSON object, nested at most 256 deep", async () => {
  for (
    const body of [
      "",
      "[]",
      "null",
      '"text"',
      "1",
      "{",
      "{} {}",
      new Uint8Array([0x7b, 0x22, 0xff, 0x22, 0x3a, 0x31, 0x7d]),
    ]
  ) {
    await assertReply(alice.action("probe", "nothing", body), 422, "Plugin action requires a JSON object.");
  }
  const createNestedJson = (levels) => `{"a":${"[".repeat(levels - 1)}${"]".repeat(levels - 1)}}`;
  await assertReply(alice.action("probe", "nothing", createNestedJson(256)), 200, null);
  for (const levels of [257, 100_000]) {
    await assertReply(
      alice.action("probe", "nothing", createNestedJson(levels)),
      422,
      "JSON is nested more than 256 levels deep.",
    );
  }
});

Deno.test("a body may have 256 KiB and no more, whether or not its length is declared", async () => {
  const postChunked = async (text) => {
    const response = await alice.fetch("/api/plugins/probe/actions/nothing", {
      method: "POST",
      body: new Blob([text]).stream(),
    });
    return { status: response.status, body: await response.json() };
  };
  for (const send of [(text) => alice.action("probe", "nothing", text), postChunked]) {
    await assertReply(send(createJsonOfSize(256 * KIB)), 200, null);
    await assertReply(send(createJsonOfSize(256 * KIB + 1)), 413, "Plugin action input exceeds 256 KiB.");
  }
});

Deno.test("a result may have as many UTF-8 bytes as the limit in force, and no more", async () => {
  const requestText = (namespace, unit, count) => alice.action(namespace, "text", { unit, count });
  assert.equal((await requestText("probe", "é", 32 * KIB - 1)).status, 200);
  await assertReply(requestText("probe", "x", 64 * KIB - 1), 502, "Plugin result exceeds 64 KiB.");
  await assertReply(requestText("probe", "x", 9000 * KIB), 502, "Plugin result exceeds 64 KiB.");
  assert.equal((await requestText("small", "x", KIB - 2)).status, 200);
  await assertReply(requestText("small", "é", KIB / 2), 502, "Plugin result exceeds 1 KiB.");
});

Deno.test("refusals come in the order 401, 409, 404, 403, 413, 422", async () => {
  const body = "[".repeat(256 * KIB + 1);
  const stale = { "x-deerflow-plugin-viewer": "someone-else" };
  await assertReply(
    createClient(server.url).action("absent", "absent", body, stale),
    401,
    "Authentication required.",
  );
  await assertReply(
    alice.action("absent", "absent", body, stale),
    409,
    "Account changed; reload this plugin view.",
  );
  await assertReply(alice.action("absent", "absent", body), 404, "Plugin is not installed.");
  await assertReply(alice.action("off", "constructor", body), 404, "Plugin action is not installed.");
  await assertReply(alice.action("off", "echo", body), 403, "Plugin disabled by administrator.");
  await assertReply(alice.action("probe", "echo", body), 413, "Plugin action input exceeds 256 KiB.");
  const [{ viewer_id }] = (await alice.get("/api/plugins")).body;
  await assertReply(alice.action("probe", "echo", {}, { "x-deerflow-plugin-viewer": viewer_id }), 200, {});
});

Deno.test("one user may hold half of a plugin's concurrency, and all users the whole", async () => {
  const file = join(home.path, "plugin-data/third/open");
  const startBlockedCalls = (user) => [0, 1].map(() => user.action("small", "gate", { file }));
  const waitForBlockedCalls = (count) =>
    waitUntil(async () => (await Deno.readTextFile(`${file}.waiting`).catch(() => "")).length === count);
  const blockedCalls = startBlockedCalls(alice);
  await waitForBlockedCalls(2);
  const busy = alice.action("small", "nothing");
  await assertReply(busy, 503, "Plugin is busy.");
  assert.equal((await busy).headers.get("retry-after"), "1");
  await assertReply(bob.action("small", "nothing"), 200, null);
  blockedCalls.push(...startBlockedCalls(bob));
  await waitForBlockedCalls(4);
  await assertReply(server.as("admin").action("small", "nothing"), 503, "Plugin is busy.");
  await Deno.writeTextFile(file, "");
  for (const reply of blockedCalls) await assertReply(reply, 200, null);
  await assertReply(alice.action("small", "nothing"), 200, null);
});

Deno.test("the store is the plugin's and the user's, and the shared store the plugin's", async () => {
  const callStore = (user, namespace, shared, method, ...args) =>
    user.action(namespace, "store", { shared, method, args });
  await callStore(alice, "probe", false, "set", "key", "alice's");
  await callStore(alice, "probe", true, "set", "key", "everyone's");
  await assertReply(callStore(alice, "probe", false, "get", "key"), 200, "alice's");
  await assertReply(callStore(bob, "probe", false, "get", "key"), 200, null);
  await assertReply(callStore(bob, "probe", true, "list"), 200, {
    items: [{ key: "key", value: "everyone's" }],
    cursor: null,
  });
  for (const shared of [false, true]) {
    await assertReply(callStore(alice, "small", shared, "get", "key"), 200, null);
  }
});

Deno.test("the store takes thousands of writes at once, and values near the frame's size", async () => {
  await assertReply(bob.action("probe", "many_writes", { count: 3000 }), 200, 3000);
  const bytes = 8 * KIB * KIB - 64 * KIB;
  await assertReply(bob.action("probe", "large_values", { bytes }), 200, [bytes / 2 - 1, 1]);
  assert.equal((await bob.action("probe", "large_values", { bytes: bytes + 2 })).status, 502);
  await server.waitForLog(/A stored value must be at most/);
});

Deno.test("a write beyond storage_mb fails, and says so in the log", async () => {
  assert.equal((await bob.action("small", "large_values", { bytes: 400 * KIB })).status, 502);
  await server.waitForLog(/storage is full. Raise limits.storage_mb/);
});

Deno.test("/metrics needs its token, and counts calls, latency, restarts and memory by plugin", async () => {
  assert.equal((await createClient(server.url).get("/metrics")).status, 401);
  assert.equal((await server.as("admin").get("/metrics")).status, 401);
  const scrapeMetrics = async () => {
    const { body } = await createClient(server.url, "scraper-token-0123456789").get("/metrics");
    return Object.fromEntries(
      body.split("\n").filter((line) => /^\w/.test(line)).map((
        line,
      ) => [line.split(" ")[0], +line.split(" ")[1]]),
    );
  };
  await alice.action("probe", "nothing");
  const before = await scrapeMetrics();
  await alice.action("probe", "nothing");
  Deno.kill((await alice.action("probe", "pid")).body, "SIGKILL");
  await server.waitForLog(/plugin is restarting/);
  await alice.action("probe", "throw", { error: "InvalidInput" });
  const after = await waitUntil(async () => {
    const samples = await scrapeMetrics();
    return samples['bulkhead_plugin_memory_bytes{plugin="probe"}'] > 10 << 20 && samples;
  });
  const getIncrease = (name) => after[name] - (before[name] ?? 0);
  assert.equal(getIncrease('bulkhead_plugin_calls_total{plugin="probe",kind="action",outcome="ok"}'), 2);
  assert.equal(
    getIncrease('bulkhead_plugin_calls_total{plugin="probe",kind="action",outcome="invalid_input"}'),
    1,
  );
  assert.equal(
    getIncrease('bulkhead_plugin_call_duration_seconds_bucket{plugin="probe",kind="action",le="+Inf"}'),
    3,
  );
  assert.equal(getIncrease('bulkhead_plugin_restarts_total{plugin="probe"}'), 1);
  for (const path of ["/healthz", "/readyz"]) {
    assert.equal((await createClient(server.url).get(path)).status, 200);
  }
});
