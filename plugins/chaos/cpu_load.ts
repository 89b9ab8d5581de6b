/** Handlers that use the CPU. Each stops by itself. */

const COMPUTE_MS = 5000;
const INTERVAL_WORK_MS = 20;
const INTERVAL_LIFETIME_MS = 60_000;

function blockThread(durationMs: number): void {
  const endTime = performance.now() + durationMs;
  while (performance.now() < endTime);
}

export const CPU_LOADS = {
  compute() {
    blockThread(COMPUTE_MS);
    return {};
  },

  // It yields between iterations, so the process still answers calls.
  interval() {
    const timer = setInterval(() => blockThread(INTERVAL_WORK_MS));
    setTimeout(() => clearInterval(timer), INTERVAL_LIFETIME_MS);
    return { lifetimeMs: INTERVAL_LIFETIME_MS };
  },
};
