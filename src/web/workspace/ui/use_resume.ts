import { useEffect, useRef } from "preact/hooks";

/**
 * Calls `callback` when the user returns to the page or the network returns, and every `intervalMs` if that is set.
 * It is never called while the page is hidden.
 */
export function useResume(callback: () => unknown, intervalMs?: number): void {
  const latestCallback = useRef(callback);
  latestCallback.current = callback;
  useEffect(() => {
    const callIfVisible = () => document.hidden || latestCallback.current();
    const listeners = new AbortController();
    for (const type of ["visibilitychange", "focus", "online"]) {
      const target = type === "visibilitychange" ? document : globalThis;
      target.addEventListener(type, callIfVisible, { signal: listeners.signal });
    }
    const timer = intervalMs ? setInterval(callIfVisible, intervalMs) : undefined;
    return () => {
      clearInterval(timer);
      listeners.abort();
    };
  }, [intervalMs]);
}
