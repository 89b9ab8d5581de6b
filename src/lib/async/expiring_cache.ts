import type { Clock } from "./clock.ts";

const MAX_ENTRIES = 10_000;

interface Entry<Value> {
  freshUntil: number;
  value: Value | Promise<Value | undefined>;
}

export interface LookupCache<Value> {
  /** Returns a cached value synchronously. Concurrent calls for one key share one lookup. */
  get(key: string): Value | Promise<Value | undefined>;
  clear(): void;
}

/**
 * Caches each result of `loadValue` for `maxAgeMs` from the start of its lookup, or until its `expiresAt` in Unix
 * milliseconds. Misses and failures are evicted, so invalid keys use no memory.
 */
export function createExpiringCache<Value extends { expiresAt: number | null }>(
  loadValue: (key: string) => Promise<Value | undefined>,
  maxAgeMs: number,
  clock: Clock,
): LookupCache<Value> {
  const entries = new Map<string, Entry<Value>>();

  function refreshEntry(key: string, now: number): Promise<Value | undefined> {
    const lookup = loadValue(key);
    const entry: Entry<Value> = { freshUntil: now + maxAgeMs, value: lookup };
    const evictEntry = () => entries.get(key) === entry && entries.delete(key);
    if (entries.size >= MAX_ENTRIES) entries.clear();
    entries.set(key, entry);
    lookup.then((value) => {
      if (!value) return evictEntry();
      const expiry = clock.now() + (value.expiresAt ?? Infinity) - Date.now();
      entry.freshUntil = Math.min(entry.freshUntil, expiry);
      entry.value = value;
    }, evictEntry);
    return lookup;
  }

  return {
    get(key) {
      const now = clock.now();
      const entry = entries.get(key);
      return entry !== undefined && now < entry.freshUntil ? entry.value : refreshEntry(key, now);
    },
    clear: () => entries.clear(),
  };
}
