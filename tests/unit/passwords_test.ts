import assert from "node:assert/strict";
import { createHashQueue } from "../../src/gateway/accounts/hash_queue.ts";
import { hashPassword, verifyPassword } from "../../src/storage/accounts/passwords.ts";

Deno.test("a hash is salted, and verifies only its password", async () => {
  const [hash, again] = await Promise.all([hashPassword("open sesame"), hashPassword("open sesame")]);
  assert.notEqual(hash, again);
  assert.equal(await verifyPassword("open sesame", hash), true);
  assert.equal(await verifyPassword("open sesame ", hash), false);
});

Deno.test("an unknown user's password is hashed without blocking the event loop", async () => {
  let tickCount = 0;
  const timer = setInterval(() => tickCount++, 1);
  assert.equal(await verifyPassword("open sesame", undefined), false);
  clearInterval(timer);
  assert.ok(tickCount > 0);
});

Deno.test("the hash queue bounds its concurrency and length, and survives failures", async () => {
  const queue = createHashQueue();
  let runningCount = 0;
  let maxConcurrency = 0;
  const results = await Promise.allSettled(Array.from({ length: 1000 }, () =>
    queue(async () => {
      maxConcurrency = Math.max(maxConcurrency, ++runningCount);
      await Promise.resolve();
      runningCount--;
      throw new Error("ran");
    })));
  assert.ok(maxConcurrency <= 4);
  const rejectedCount = results.filter(({ reason }) => reason.code === "too_many_sign_ins").length;
  assert.equal(1000 - rejectedCount, 65 * maxConcurrency);
  assert.equal(await queue(() => Promise.resolve("free again")), "free again");
});
