/** An iframe can take the focus, and would then read what the user types. No attribute prevents that. */
import type { PluginIframe } from "./iframe.ts";

/** The window gets no `blur` event when the focus moves between two iframes, or while it is in the background. */
const POLL_INTERVAL_MS = 500;

/**
 * Restores the focus whenever the iframe has it while `isForbidden()`. Closes the iframe once that has happened more
 * than `toleratedCount` times.
 */
export function guardFocus(
  { element, closed, closeForViolation }: PluginIframe,
  { isForbidden = (): boolean => true, toleratedCount = 0 } = {},
): void {
  let lastFocused = document.activeElement as HTMLElement | null;
  let violationCount = 0;
  function checkFocus() {
    if (document.activeElement !== element || !isForbidden()) return;
    if (++violationCount > toleratedCount) {
      closeForViolation(new Error("The iframe took the keyboard focus."));
    }
    globalThis.focus();
    lastFocused?.focus();
  }
  addEventListener("focusin", ({ target }) => lastFocused = target as HTMLElement, { signal: closed });
  addEventListener("blur", () => setTimeout(checkFocus), { signal: closed });
  const timer = setInterval(checkFocus, POLL_INTERVAL_MS);
  closed.addEventListener("abort", () => clearInterval(timer));
}
