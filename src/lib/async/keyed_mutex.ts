import { SYSTEM_CLOCK, type Timer } from "./clock.ts";

interface LockOptions {
  /** Rejects the acquisition if it aborts before the lock is granted. */
  signal?: AbortSignal;
  /** Releases the lock this long after it was granted. By default a lock does not expire. */
  expiryMs?: number;
}

/** Waits for the lock on `key`, and resolves to an idempotent function that releases it. */
export type AcquireLock = (key: string, options?: LockOptions) => Promise<() => void>;

/** A FIFO mutex for each key. */
export function createKeyedMutex(clock = SYSTEM_CLOCK): AcquireLock {
  /** The first entry of a queue owns the lock. */
  const queues = new Map<string, Set<() => void>>();
  return (key, { signal, expiryMs } = {}) =>
    new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const queue = queues.getOrInsert(key, new Set());
      let expiryTimer: Timer | undefined;

      function grantLock(): void {
        signal?.removeEventListener("abort", leaveQueue);
        if (expiryMs !== undefined) expiryTimer = clock.setTimeout(releaseLock, expiryMs);
        resolve(releaseLock);
      }

      function leaveQueue(): void {
        queue.delete(grantLock);
        reject(signal!.reason);
      }

      function releaseLock(): void {
        if (!queue.delete(grantLock)) return;
        expiryTimer?.cancel();
        const [grantNext] = queue;
        if (grantNext) grantNext();
        else queues.delete(key);
      }

      signal?.addEventListener("abort", leaveQueue);
      if (queue.add(grantLock).size === 1) grantLock();
    });
}
