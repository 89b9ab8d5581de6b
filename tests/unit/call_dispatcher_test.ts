import assert from "node:assert/strict";
import { startMemoryPlugin } from "../support/memory_runtime.ts";

const getFailureKind = async (outcome) => (await outcome).failure?.kind;

Deno.test("a completed call returns its JSON and is counted", async () => {
  const { callAction, dispatcher, runtimes } = await startMemoryPlugin();
  const outcome = callAction();
  dispatcher.completeCall(runtimes[0].calls[0], "1");
  assert.deepEqual(await outcome, { ok: true, json: "1" });
  assert.deepEqual(dispatcher.metrics.calls.action.outcomes, { ok: 1 });
});

Deno.test("an input over 256 KiB never reaches the runtime", async () => {
  const { callAction, runtimes } = await startMemoryPlugin();
  assert.equal(await getFailureKind(callAction({ input: "x".repeat(256 * 1024 + 1) })), "input_too_large");
  assert.deepEqual(runtimes[0].calls, []);
});

Deno.test("a call is aborted and logged at its deadline, and not before", async () => {
  const { callAction, clock, logEntries, runtimes } = await startMemoryPlugin({ timeoutSeconds: 2 });
  const outcome = callAction();
  await clock.advance(1999);
  assert.deepEqual(runtimes[0].abortCauses, []);
  await clock.advance(1);
  assert.equal(await getFailureKind(outcome), "timeout");
  assert.deepEqual(runtimes[0].abortCauses, ["timeout"]);
  assert.deepEqual(logEntries.map(({ outcome }) => outcome), ["timeout"]);
});

Deno.test("time spent in next does not count toward the deadline", async () => {
  const { callAction, clock, dispatcher, runtimes } = await startMemoryPlugin({ timeoutSeconds: 2 });
  callAction({ next: () => new Promise((resolve) => clock.setTimeout(resolve, 5000)) });
  dispatcher.runNext(runtimes[0].calls[0], "{}");
  await clock.advance(6999);
  assert.deepEqual(runtimes[0].abortCauses, []);
  await clock.advance(1);
  assert.deepEqual(runtimes[0].abortCauses, ["timeout"]);
});

Deno.test("a cancelled call counts toward the concurrency limit until its handler settles", async () => {
  const { callAction, dispatcher, runtimes } = await startMemoryPlugin({ concurrency: 1 });
  const controller = new AbortController();
  const outcome = callAction({ signal: controller.signal });
  controller.abort();
  assert.equal(await getFailureKind(outcome), "cancelled");
  assert.equal(await getFailureKind(callAction({ userId: "bob" })), "busy");
  dispatcher.completeCall(runtimes[0].calls[0], "1");
  callAction({ userId: "bob" });
  assert.equal(runtimes[0].calls.length, 2);
});
