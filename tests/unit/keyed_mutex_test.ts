import assert from "node:assert/strict";
import { createKeyedMutex } from "../../src/lib/async/keyed_mutex.ts";
import { createFakeClock } from "../support/fake_clock.ts";

/** `requestLock` appends its label to `granted` when the lock is granted. */
function createObservedMutex() {
  const clock = createFakeClock();
  const acquireLock = createKeyedMutex(clock);
  const granted = [];
  async function requestLock(label, options = {}, key = "key") {
    const releaseLock = await acquireLock(key, options);
    granted.push(label);
    return releaseLock;
  }
  return { clock, granted, requestLock };
}

Deno.test("a lock without expiryMs blocks its own key until it is released, and no other key", async () => {
  const { clock, granted, requestLock } = createObservedMutex();
  const releaseFirst = await requestLock("first");
  const second = requestLock("second");
  await requestLock("unrelated", {}, "other key");
  await clock.advance(3_600_000);
  releaseFirst();
  await second;
  assert.deepEqual(granted, ["first", "unrelated", "second"]);
});

Deno.test("an aborted waiter is never granted the lock, and later waiters keep waiting", async () => {
  const { clock, granted, requestLock } = createObservedMutex();
  const controller = new AbortController();
  const releaseFirst = await requestLock("first");
  const second = requestLock("second", { signal: controller.signal });
  const third = requestLock("third");
  controller.abort();
  await assert.rejects(second, { name: "AbortError" });
  await clock.advance(0);
  assert.deepEqual(granted, ["first"]);
  releaseFirst();
  await third;
  assert.deepEqual(granted, ["first", "third"]);
});

Deno.test("an abort after the grant does not release the lock", async () => {
  const { clock, granted, requestLock } = createObservedMutex();
  const controller = new AbortController();
  await requestLock("first", { signal: controller.signal });
  controller.abort();
  requestLock("second");
  await clock.advance(0);
  assert.deepEqual(granted, ["first"]);
});

Deno.test("a lock expires expiryMs after its grant, and its late release has no effect", async () => {
  const { clock, granted, requestLock } = createObservedMutex();
  const releaseFirst = await requestLock("first", { expiryMs: 1000 });
  requestLock("second", { expiryMs: 1000 });
  requestLock("third");
  await clock.advance(1000);
  releaseFirst();
  await clock.advance(999);
  assert.deepEqual(granted, ["first", "second"]);
  await clock.advance(1);
  assert.deepEqual(granted, ["first", "second", "third"]);
});
