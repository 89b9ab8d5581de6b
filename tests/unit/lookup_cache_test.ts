import assert from "node:assert/strict";
import { createLookupCache } from "../../src/gateway/accounts/lookup_cache.ts";
import { createFakeClock } from "../support/fake_clock.ts";

/** A cache whose lookups the test settles manually. */
function createManualCache() {
  const lookups = [];
  const clock = createFakeClock();
  const cache = createLookupCache(() => {
    lookups.push(Promise.withResolvers());
    return lookups.at(-1).promise;
  }, clock);
  return { cache, lookups, clock };
}
const found = { expiresAt: null };

Deno.test("concurrent calls share one lookup, and later calls return synchronously", async () => {
  const { cache, lookups } = createManualCache();
  const racing = Array.from({ length: 50 }, () => cache.get("key"));
  lookups[0].resolve(found);
  assert.deepEqual(await Promise.all(racing), Array(50).fill(found));
  assert.equal(cache.get("key"), found);
  assert.equal(lookups.length, 1);
});

Deno.test("a lookup that began before a revocation is not cached", async () => {
  const { cache, lookups } = createManualCache();
  const early = cache.get("key");
  cache.clear();
  lookups[0].resolve(found);
  await early;
  assert.ok(cache.get("key") instanceof Promise);
  assert.equal(lookups.length, 2);
});

Deno.test("a miss, a failure and an expired credential are looked up again", async () => {
  const { cache, lookups } = createManualCache();
  const settlers = [
    ({ resolve }) => resolve(undefined),
    ({ reject }) => reject(new Error("down")),
    ({ resolve }) => resolve({ expiresAt: Date.now() - 1 }),
  ];
  for (const settle of settlers) {
    const result = cache.get("key");
    settle(lookups.at(-1));
    await result.catch(() => {});
  }
  cache.get("key");
  assert.equal(lookups.length, 4);
});

Deno.test("the cache has a size limit", async () => {
  const cache = createLookupCache(() => Promise.resolve(found));
  for (let key = 0; key <= 10_000; key++) await cache.get(`${key}`);
  assert.ok(cache.get("0") instanceof Promise);
});

Deno.test("a result expires five seconds after its lookup started, however long the lookup took", async () => {
  const { cache, lookups, clock } = createManualCache();
  const result = cache.get("key");
  await clock.advance(5000);
  lookups[0].resolve(found);
  await result;
  assert.ok(cache.get("key") instanceof Promise);
});
