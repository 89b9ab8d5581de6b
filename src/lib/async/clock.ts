/** Monotonic time and timers. Code with a timeout takes a `Clock`, so that its tests need no real wait. */
export interface Clock {
  /** Milliseconds since an arbitrary starting point. */
  now(): number;
  setTimeout(callback: () => void, delayMs: number): Timer;
  setInterval(callback: () => void, intervalMs: number): Timer;
}

export interface Timer {
  cancel(): void;
}

export const SYSTEM_CLOCK: Clock = {
  now: () => performance.now(),
  setTimeout(callback, delayMs) {
    const id = setTimeout(callback, delayMs);
    return { cancel: () => clearTimeout(id) };
  },
  setInterval(callback, intervalMs) {
    const id = setInterval(callback, intervalMs);
    return { cancel: () => clearInterval(id) };
  },
};

export function waitForDelay(clock: Clock, delayMs: number): Promise<void> {
  return new Promise((resolve) => clock.setTimeout(resolve, delayMs));
}
