/** An invisible iframe. The user cannot close it, so it needs a watchdog. */
import type { Bridge } from "../plugin_api/protocol.ts";
import { guardFocus } from "./focus_guard.ts";
import { createIframe, type PluginIframe } from "./iframe.ts";
import type { RunnerOptions } from "./types.ts";

const PING_INTERVAL_MS = 500;
/** A count, not a time, so that a background tab or a sleeping laptop is not mistaken for a hang. */
const MAX_UNANSWERED_PINGS = 20;

/** Closes itself if it stops answering, takes the focus, or `options.signal` aborts. */
export function createHiddenIframe(
  options: RunnerOptions,
  sandbox: string,
  services: Partial<Bridge>,
): PluginIframe {
  options.signal.throwIfAborted();
  let unansweredPingCount = 0;
  const iframe = createIframe(options, sandbox, {
    ...services,
    suspendWatchdog: () => void (unansweredPingCount = -Infinity),
  });
  const { element, call, closed, close, closeForViolation } = iframe;
  element.style.display = "none";
  guardFocus(iframe);

  let watchdog: ReturnType<typeof setInterval> | undefined;
  element.addEventListener("load", () => {
    watchdog = setInterval(() => {
      if (++unansweredPingCount > MAX_UNANSWERED_PINGS) {
        closeForViolation(
          new Error(`The module stopped answering: ${MAX_UNANSWERED_PINGS} pings got no reply.`),
        );
      } else call("ping").then(() => unansweredPingCount = 0, () => {});
    }, PING_INTERVAL_MS);
  }, { once: true });
  closed.addEventListener("abort", () => clearInterval(watchdog));
  options.signal.addEventListener("abort", close, { signal: closed });
  return iframe;
}
