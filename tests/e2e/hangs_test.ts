import assert from "node:assert/strict";
import { assertContained, startWithFaultyPlugin } from "../support/faults.ts";
import { listSandboxProcesses, SKIP_WITHOUT_PROCFS } from "../support/processes.ts";
import { sleep, waitUntil } from "../support/server.ts";

let server;
Deno.test.beforeAll(async () =>
  server = await startWithFaultyPlugin({ timeout_seconds: 3, background_cpu_percent: 100 })
);
Deno.test.afterAll(() => server[Symbol.asyncDispose]());

for (
  const [fault, action, payload, status, reason] of [
    ["an endless loop", "spin", {}, 504, /did not answer for \d s/],
    ["a slow regular expression", "slow_regex", {}, 504, /did not answer for \d s/],
    ["an endless SQL query", "long_query", {}, 504, /did not answer for \d s/],
    ["a loop outside any call", "background_spin", {}, 200, /did not answer for 3 s/],
    [
      "a process that stops itself, watchdog and all",
      "signal_self",
      { signal: "SIGSTOP" },
      504,
      /did not answer/,
    ],
  ]
) {
  Deno.test(
    `${fault} is contained`,
    { ignore: SKIP_WITHOUT_PROCFS },
    () => assertContained(server, action, payload, status, reason),
  );
}

Deno.test(
  "calls that arrive while a plugin restarts wait, and start one process",
  { ignore: SKIP_WITHOUT_PROCFS },
  async () => {
    const alice = server.as("alice");
    const getRestartCount = async () => (await server.as("admin").get("/api/extensions")).body[0].restarts;
    const before = await getRestartCount();
    assert.equal((await alice.action("faults", "exit")).status, 502);
    const replies = await Promise.all(Array.from({ length: 50 }, () => alice.action("faults", "pid")));
    assert.deepEqual(new Set(replies.map(({ status }) => status)), new Set([200]));
    assert.equal(new Set(replies.map(({ body }) => body)).size, 1);
    assert.equal(await getRestartCount(), before + 1);
    assert.equal(listSandboxProcesses(server).length, 2);
  },
);

Deno.test("a slow await gets 504 and fails none of its neighbours", async () => {
  const alice = server.as("alice");
  const pid = (await alice.action("faults", "pid")).body;
  const slow = alice.action("faults", "slow_await", { ms: 3500 });
  await sleep(2500);
  const neighbour = alice.action("faults", "slow_await", { ms: 1700 });
  assert.deepEqual((await slow).body, { detail: "Plugin action timed out." });
  assert.equal((await neighbour).body, pid);
});

Deno.test("at the deadline the signal aborts, and the store refuses the call", async () => {
  const alice = server.as("alice");
  assert.equal((await alice.action("faults", "late_write")).status, 504);
  const report = await waitUntil(async () => {
    const { body } = await alice.action("faults", "late_write", { report: true });
    return body.outcome && body;
  });
  assert.deepEqual(report, {
    outcome: "TimeoutError: The call that this context belongs to has ended.",
    stored: null,
  });
});
