/** What is running when its user disconnects or is disabled. No handler here ends by itself. */
import assert from "node:assert/strict";
import { createClient, startBulkhead, waitUntil } from "../support/server.ts";
import { startUpstream } from "../support/upstream.ts";

const SOURCE = `export function install(host, { url }) {
  const headers = { authorization: host.getCredential("api") };
  async function waitForAbort(name, { signal }) {
    console.log(name, "started");
    await new Promise((resolve) => signal.addEventListener("abort", resolve));
    console.log(name, "aborted");
  }
  host.registerSchedule({
    name: "sync", cron: "0 0 1 1 *", scope: "per_user", handler: (context) => waitForAbort("schedule", context),
  });
  host.registerWebhook({
    name: "changed", scope: "per_user", handler: (_request, context) => waitForAbort("webhook", context),
  });
  host.plugin({
    namespace: "streams", title: "Streams", enabled: true,
    backend: [{ name: "subscribe", handler: async () => void (await fetch(url, { headers })).text().catch(() => {}) }],
  });
}`;

/** Its hook lets its process outlive the user's access. */
const GUARD_SOURCE = `export function install(host, { url }) {
  const headers = { authorization: host.getCredential("api") };
  host.registerMiddleware({ name: "guard", wrapToolCall: (request, next) => next(request) });
  const pollOrigin = async () => console.log("poll status", (await fetch(url, { headers })).status);
  host.plugin({
    namespace: "guard", title: "Guard", enabled: true,
    backend: [{ name: "poll", handler: () => void setInterval(pollOrigin, 250) }],
  });
}`;

const cleanup = new AsyncDisposableStack();
let server, api;
const test = (name, fn) => Deno.test({ name, sanitizeOps: false, sanitizeResources: false, fn });

Deno.test.beforeAll(async () => {
  api = cleanup.use(await startUpstream());
  const config = {
    connections: { api: { origins: [api.origin] } },
    plugins: [{
      name: "streams",
      use: "streams.ts",
      config: { url: `${api.origin}/endless` },
      permissions: { connections: ["api"], triggers: ["schedules", "webhooks"] },
      // Past the timeout of `waitUntil`, so that only a revocation ends a call.
      limits: { timeout_seconds: 120 },
    }, {
      name: "guard",
      use: "guard.ts",
      config: { url: api.origin },
      permissions: { connections: ["api"], agent: ["middleware"] },
      access: { roles: ["staff"] },
    }],
  };
  server = cleanup.use(
    await startBulkhead({ config, files: { "streams.ts": SOURCE, "guard.ts": GUARD_SOURCE } }),
  );
});
Deno.test.afterAll(() => cleanup.disposeAsync());

const connectUser = (name) =>
  server.as(name).call("PUT", "/api/connections/api", { value: `token-of-${name}` });
const disconnectUser = (name) => server.as(name).call("DELETE", "/api/connections/api");

/** Resolves to the server's record of a response that the plugin keeps reading after its action has returned. */
async function openStream(name) {
  await connectUser(name);
  assert.equal((await server.as(name).action("streams", "subscribe")).status, 200);
  return api.requests.at(-1);
}

test("disconnecting cancels the user's running schedule and webhook calls", async () => {
  await connectUser("alice");
  const [{ url }] = (await server.as("alice").get("/api/webhooks")).body;
  const delivery = createClient(url).post("", {});
  await server.as("admin").post("/api/admin/schedules/streams/sync/run");
  await Promise.all([server.waitForLog(/webhook started/), server.waitForLog(/schedule started/)]);
  await disconnectUser("alice");
  await Promise.all([server.waitForLog(/webhook aborted/), server.waitForLog(/schedule aborted/)]);
  assert.equal((await delivery).status, 502);
});

test("disconnecting closes the user's open requests, and no other user's", async () => {
  const [aliceStream, adminStream] = [await openStream("alice"), await openStream("admin")];
  await disconnectUser("alice");
  await waitUntil(() => aliceStream.isClosed);
  assert.ok(!adminStream.isClosed);
});

test("disabling a user closes their open requests", async () => {
  const stream = await openStream("bob");
  await server.home.run(["users", "disable", "bob"]);
  await waitUntil(() => stream.isClosed);
});

test("a plugin with middleware gets no credential of a user who has lost access to it", async () => {
  await server.home.run(["users", "grant", "alice", "staff"]);
  await connectUser("alice");
  await waitUntil(async () => (await server.as("alice").action("guard", "poll")).status === 200);
  await server.waitForLog(/poll status 200/);
  await server.home.run(["users", "revoke", "alice", "staff"]);
  await server.waitForLog(/poll status 428/);
});
