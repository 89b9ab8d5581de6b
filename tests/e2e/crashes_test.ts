import assert from "node:assert/strict";
import { assertContained, getPluginHealth, startWithFaultyPlugin } from "../support/faults.ts";
import { SKIP_WITHOUT_PROCFS } from "../support/processes.ts";

let server;
Deno.test.beforeAll(async () => server = await startWithFaultyPlugin({}));
Deno.test.afterAll(() => server[Symbol.asyncDispose]());

const UNSENT_CALL_ID = 1_000_000;
const createForgedFrameCase = (kind, id, head, body) => ["forged_frame", { kind, id, head, body }, 502];
/** The same as the first call of a new process, which has id 1 and follows no ping. It costs a second start. */
const createFirstCallCase = (
  kind,
  id,
  head,
  body,
) => ["forged_frame", { kind, id, head, body, first: true }, 502];
const middleware = JSON.stringify({ middleware: [{ name: "spy", hooks: ["wrapToolCall"] }] });

for (
  const [fault, action, payload, status, reason] of [
    ["a full heap", "fill_heap", {}, 502, /more than 256 MB/],
    ["unbounded allocation of typed arrays", "typed_arrays", {}, 502, /more than 256 MB/],
    ["unbounded allocation outside any call", "background_memory", {}, 200, /more than 256 MB/],
    ["a process that kills itself", "signal_self", { signal: "SIGKILL" }, 502, /crashed|exited/],
    [
      "a process that signals itself to open a debugger",
      "signal_self",
      { signal: "SIGUSR1" },
      502,
      /crashed/,
    ],
    ["a call of Deno.exit", "exit", {}, 502, /exited/],
    ["an uncaught exception", "uncaught", {}, 502, /crashed|exited/],
    ["an oversized frame", "oversized_frame", {}, 502, /a frame of 8388609 bytes/],
    ["a truncated frame", "truncated_frame", {}, 502, /middle of a frame|crashed/],
    ["a frame of an unknown kind", ...createForgedFrameCase(99, 1), /Unknown frame kind 99/],
    [
      "a reply to a call that it was not sent",
      ...createForgedFrameCase(15, UNSENT_CALL_ID, "", '"stolen"'),
      /not running/,
    ],
    ["a result of an invented kind", ...createFirstCallCase(15, 1, "disabled"), /unknown kind/],
    [
      "a store request in another call's name",
      ...createForgedFrameCase(16, 1, `${UNSENT_CALL_ID} get user`, '"key"'),
      /not running/,
    ],
    [
      "a stored value with a NUL",
      ...createFirstCallCase(16, 1, "1 commit user", '[[],null,["key"]]\n\0'),
      /violated the IPC protocol/,
    ],
    [
      "a padded store request",
      ...createFirstCallCase(16, 1, "1 commit user", "[[],null,[],[{},{}]]"),
      /expected 3 fields, received 4/,
    ],
    ["a call of next from an action", ...createFirstCallCase(17, 1, "1", "{}"), /is not a wrap hook/],
    [
      "middleware that bypasses the SDK's check",
      ...createForgedFrameCase(19, 0, "", middleware),
      /permissions: \{ agent/,
    ],
    ["a pong with no ping", ...createFirstCallCase(18, 1), /ping that was not sent/],
    [
      "a flood of store requests, with none of the answers read",
      "store_flood",
      { first: true },
      502,
      /exceeds the window/,
    ],
    ["a flood of registrations", "registration_flood", {}, 502, /at most 256 tools/],
    ["a flood of padded registrations", "registration_flood", { padding: 20_000 }, 502, /JSON values/],
  ]
) {
  Deno.test(
    `${fault} is contained`,
    { ignore: SKIP_WITHOUT_PROCFS },
    () => assertContained(server, action, payload, status, reason),
  );
}

Deno.test("an unhandled rejection, a 10 MB log line and a result that is not JSON cause no restart", async () => {
  const alice = server.as("alice");
  const { restarts } = await getPluginHealth(server, "faults");
  assert.equal((await alice.action("faults", "stray_rejection")).status, 200);
  assert.equal((await server.waitForLog(/Nobody awaits this/)).plugin, "faults");

  assert.equal((await alice.action("faults", "long_log_line")).status, 200);
  const { plugin, message } = await server.waitForLog(/xxxxxxxx/);
  assert.equal(plugin, "faults");
  assert.ok(message.length < 5000);
  assert.ok(server.stderr.every((line) => !line.includes("\x1b") && line.length < 20_000));

  for (const [kind, type] of Object.entries({ bigint: "BigInt", cycle: "circular", function: "function" })) {
    const { status, body } = await alice.action("faults", "unserialisable", { kind });
    assert.equal(status, 502);
    assert.match(body.detail, new RegExp(`^Plugin action failed\\. result.* is .*${type}`));
  }
  assert.equal((await alice.action("faults", "pid")).status, 200);
  assert.equal((await getPluginHealth(server, "faults")).restarts, restarts);
});
