import { SYSTEM_CLOCK } from "../../lib/async/clock.ts";
import { createExpiringCache, type LookupCache } from "../../lib/async/expiring_cache.ts";
import { CREDENTIAL_CACHE_MS } from "../../storage/accounts/credentials.ts";

/** Caches the results of `loadValue` for as long as a revocation may be delayed. */
export function createLookupCache<Value extends { expiresAt: number | null }>(
  loadValue: (key: string) => Promise<Value | undefined>,
  clock = SYSTEM_CLOCK,
): LookupCache<Value> {
  return createExpiringCache(loadValue, CREDENTIAL_CACHE_MS, clock);
}
