import type { Clock } from "./clock.ts";

/**
 * Returns a function that takes a token from the bucket of `key`. It returns 0, or the milliseconds until a token is
 * available. A bucket holds `burstSeconds` of tokens, and uses no memory for long once it is full.
 */
export function createTokenBuckets(clock: Clock, burstSeconds: number) {
  const burstMs = burstSeconds * 1000;
  /** The time at which each bucket is full again. */
  const fullAtByKey = new Map<string, number>();
  let sweptAt = clock.now();
  return (key: string, tokensPerSecond: number): number => {
    const now = clock.now();
    if (now - sweptAt >= burstMs) {
      sweptAt = now;
      for (const [key, fullAt] of fullAtByKey) if (fullAt <= now) fullAtByKey.delete(key);
    }
    const fullAt = Math.max(fullAtByKey.get(key) ?? now, now) + 1000 / tokensPerSecond;
    const waitMs = Math.floor(fullAt - now - burstMs);
    if (waitMs > 0) return waitMs;
    fullAtByKey.set(key, fullAt);
    return 0;
  };
}
