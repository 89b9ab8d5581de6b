import assert from "node:assert/strict";
import { testPlugin } from "bulkhead/testing";
import { formatErrorWithCause } from "../../src/lib/errors.ts";
import { startMemoryPlugin } from "../support/memory_runtime.ts";

const SCHEDULE = { name: "sync", cron: "0 * * * *", handler() {} };

const INVALID_SCHEDULES = {
  "too few fields": [{ cron: "* * * *" }, /cron must have five fields/],
  "seven fields": [{ cron: "0 0 0 1 1 * 2040" }, /cron must have five fields/],
  "a date": [{ cron: "Jan 1 2040 10:00 UTC" }, /cron must have five fields/],
  "a value out of range": [{ cron: "0 24 * * *" }, /cron "0 24 \* \* \*" is invalid: .*hour/],
  "a date that does not exist": [{ cron: "0 0 30 2 *" }, /matches no date/],
  "an unknown time zone": [{ timezone: "Mars/Olympus" }, /timezone must be an IANA time zone/],
  "an unknown scope": [{ scope: "user" }, /scope must be "shared" or "per_user", not "user"/],
  "a misspelled key": [{ timeZone: "UTC" }, /did you mean "timezone"/],
  "no handler": [{ handler: undefined }, /handler function/],
};
for (const [name, [changes, expected]] of Object.entries(INVALID_SCHEDULES)) {
  Deno.test(`a schedule with ${name} is refused, and registers nothing`, async () => {
    await using plugin = await testPlugin((host) =>
      assert.throws(
        () => host.registerSchedule({ ...SCHEDULE, ...changes }),
        (error) => (assert.match(formatErrorWithCause(error), expected), true),
      )
    );
    assert.deepEqual(plugin.registration.schedules, []);
  });
}

Deno.test("a second schedule with the same name is refused", async () => {
  const install = (host) => [SCHEDULE, SCHEDULE].forEach(host.registerSchedule);
  await assert.rejects(testPlugin(install), /already has a schedule named "sync"/);
});

Deno.test("a trigger cannot be registered after install", async () => {
  let host;
  await using _plugin = await testPlugin((given) => host = given);
  assert.throws(() => host.registerSchedule(SCHEDULE), /only during install/);
  assert.throws(() => host.registerWebhook({ name: "hook", handler() {} }), /only during install/);
});

Deno.test("testPlugin applies the triggers grant", async () => {
  const install = (host) => host.registerSchedule(SCHEDULE);
  await assert.rejects(testPlugin(install, { triggers: ["webhooks"] }), /triggers: \[schedules\]/);
});

Deno.test("testPlugin runs a per_user schedule only as a user", async () => {
  const handler = ({ store }) => store.set("synced", true);
  await using plugin = await testPlugin((host) =>
    host.registerSchedule({ ...SCHEDULE, scope: "per_user", handler })
  );
  await assert.rejects(plugin.schedule("sync"), /call plugin.as\(user\).schedule\("sync"\)/);
  await plugin.as("alice").schedule("sync");
  assert.equal(await plugin.as("alice").store.get("synced"), true);
});

Deno.test("testPlugin filters a webhook's request and response as the server does", async () => {
  const handler = ({ url, headers }) =>
    new Response(`${url} ${headers.has("cookie")}`, { headers: { "set-cookie": "a=b" } });
  await using plugin = await testPlugin((host) => host.registerWebhook({ name: "hook", handler }));
  const response = await plugin.webhook("hook", { method: "GET", query: "a=1", headers: { cookie: "a=b" } });
  assert.equal(await response.text(), "https://webhook.invalid/hook?a=1 false");
  assert.equal(response.headers.get("set-cookie"), null);
});

Deno.test("onHandlerEnd waits for a handler that outlives its timeout", async () => {
  const plugin = await startMemoryPlugin({ timeoutSeconds: 1 });
  let hasEnded = false;
  const outcome = plugin.callAction({ onHandlerEnd: () => hasEnded = true });
  await plugin.clock.advance(1100);
  assert.deepEqual([(await outcome).failure.kind, hasEnded], ["timeout", false]);
  plugin.dispatcher.completeCall(plugin.runtimes[0].calls[0], "null");
  assert.ok(hasEnded);
});
