import { setImmediate as nextEventLoopTurn } from "node:timers/promises";

/** A `Clock` whose time moves only in `advance`. */
export function createFakeClock() {
  const timers = new Set();
  let currentMs = 0;

  function addTimer(callback, delayMs, intervalMs = undefined) {
    const timer = { callback, dueMs: currentMs + delayMs, intervalMs };
    timers.add(timer);
    return { cancel: () => void timers.delete(timer) };
  }

  return {
    now: () => currentMs,
    setTimeout: (callback, delayMs) => addTimer(callback, delayMs),
    setInterval: (callback, intervalMs) => addTimer(callback, intervalMs, intervalMs),
    /** Fires the timers that are due within `durationMs` in order, and lets promises settle after each. */
    async advance(durationMs) {
      const endMs = currentMs + durationMs;
      while (true) {
        await nextEventLoopTurn();
        const [timer] = [...timers].sort((a, b) => a.dueMs - b.dueMs);
        if (!timer || timer.dueMs > endMs) break;
        currentMs = timer.dueMs;
        if (timer.intervalMs === undefined) timers.delete(timer);
        else timer.dueMs += timer.intervalMs;
        timer.callback();
      }
      currentMs = endMs;
    },
  };
}
