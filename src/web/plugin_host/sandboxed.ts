/**
 * Runs a module in sandboxed iframes: one for each task, with only the services it needs, removed afterwards.
 * A plugin that is not in use has no iframe, and so costs no process.
 */
import { SYSTEM_CLOCK, waitForDelay } from "../../lib/async/clock.ts";
import { IFRAME_SANDBOX } from "../../protocol/http/iframe_tickets.ts";
import { assertCondition } from "../../lib/errors.ts";
import { parseDescription } from "../plugin_api/description.ts";
import type { Appearance, IframeAppearance } from "../plugin_api/protocol.ts";
import { guardFocus } from "./focus_guard.ts";
import { followAppearance } from "./follow_appearance.ts";
import { createIframe, type PluginIframe } from "./iframe.ts";
import { createHiddenIframe } from "./hidden_iframe.ts";
import { evictDescription, getCachedDescription } from "./description_cache.ts";
import { localizeListing } from "./localize_listing.ts";
import { enforceLoadTimeout } from "./timing.ts";
import type { Runner, RunnerOptions } from "./types.ts";

/** Time for a download, or a call that `execute` did not wait for, to finish. */
const ACTION_GRACE_MS = 10_000;
/** For an action that never settles, or whose iframe only claims to be waiting for the user. */
const ACTION_TIMEOUT_MS = 5 * 60_000;
const DISPOSE_GRACE_MS = 1000;
const ACTIVATION_DELAY_MS = 500;
const MAX_TOASTS_PER_ACTION = 5;
/** A page may focus one of its controls just after a dialog has opened. */
const TOLERATED_FOCUS_COUNT = 3;

const VARIABLES = ("bg surface sunken hover border border-strong text muted accent on-accent accent-soft " +
  "danger danger-soft warning warning-soft radius radius-lg font mono").split(" ").map((name) => `--${name}`);

function addCssVariables(appearance: Appearance): IframeAppearance {
  const style = getComputedStyle(document.documentElement);
  const variables = Object.fromEntries(VARIABLES.map((name) => [name, style.getPropertyValue(name)]));
  return { ...appearance, variables };
}

/** Throws unless the user has just clicked or typed, and the iframe has the focus. */
async function assertUserActivation({ element }: PluginIframe) {
  const hasUserActivation = () => document.activeElement === element && navigator.userActivation.isActive;
  // `navigator.userActivation` can update after the iframe's message arrives, so check again after a delay.
  if (!hasUserActivation()) await waitForDelay(SYSTEM_CLOCK, ACTIVATION_DELAY_MS);
  assertCondition(hasUserActivation(), "This needs a click or a key press in the plugin's page.");
}

/** Hides the iframe, and removes it after the module's `dispose` has run or timed out. */
function unmountIframe({ element, call, close }: PluginIframe) {
  element.style.display = "none";
  // The container is about to be removed, and any other way of moving an iframe reloads it.
  if (element.isConnected && "moveBefore" in document.body) document.body.moveBefore(element, null);
  call("unmount").then(close, close);
  setTimeout(close, DISPOSE_GRACE_MS);
}

async function describeInIframe(options: RunnerOptions) {
  const iframe = createHiddenIframe(options, "allow-scripts", {});
  try {
    const described = iframe.load(document.body).then(() => iframe.call("describe"));
    return parseDescription(await enforceLoadTimeout(described));
  } finally {
    iframe.close();
  }
}

export function createSandboxedRunner(options: RunnerOptions): Runner {
  const { listing, workspace, bridge, changes } = options;
  const getAppearance = () => workspace.preferences.appearance.peek();
  return {
    describe: () => getCachedDescription(listing, () => describeInIframe(options)),

    async mount(request, container, signal) {
      const { callBackend, cancelBackendCall, saveDraft, openConversation, openLink } = bridge(
        signal,
        request.surfaceId,
      );
      const requireUserActivation =
        <Args extends unknown[]>(run: (...args: Args) => Promise<void>) => async (...args: Args) => {
          await assertUserActivation(iframe);
          signal.throwIfAborted();
          return run(...args);
        };
      const iframe = createIframe(options, IFRAME_SANDBOX, {
        callBackend,
        cancelBackendCall,
        saveDraft,
        openConversation: requireUserActivation(openConversation),
        openLink: requireUserActivation(openLink),
        suspendWatchdog() {},
      });
      Object.assign(iframe.element, {
        title: localizeListing(listing, getAppearance()).title,
        allow: "clipboard-write *",
      });
      // The workspace cannot see a click in the iframe, but none can reach it under a modal dialog. Beside a plugin's
      // page, only those have text fields.
      guardFocus(iframe, {
        isForbidden: () =>
          !iframe.element.checkVisibility() || document.querySelector("dialog:modal") !== null,
        toleratedCount: TOLERATED_FOCUS_COUNT,
      });
      // Until it has the theme, an iframe is painted white.
      iframe.element.style.cssText = "display: block; width: 100%; height: 100%; border: 0; opacity: 0";
      signal.addEventListener("abort", () => unmountIframe(iframe), { signal: iframe.closed });
      const showSurface = () => iframe.call("showSurface", request, addCssVariables(getAppearance()));
      try {
        await enforceLoadTimeout(iframe.load(container).then(showSurface));
        iframe.element.style.opacity = "";
        changes.addEventListener("refresh", () => iframe.call("refresh").catch(console.warn), { signal });
        await followAppearance(workspace, showSurface, iframe.closed);
        if (!signal.aborted) throw iframe.closed.reason;
      } catch (error) {
        if (signal.aborted) return;
        evictDescription(listing);
        iframe.close();
        throw error;
      }
    },

    async execute(actionId, context) {
      const { callBackend, cancelBackendCall, openPluginPage, showMessage } = bridge(options.signal);
      let toastCount = 0;
      const iframe = createHiddenIframe(options, IFRAME_SANDBOX, {
        callBackend,
        cancelBackendCall,
        openPluginPage,
        showMessage(text) {
          assertCondition(
            ++toastCount <= MAX_TOASTS_PER_ACTION,
            `An action may show ${MAX_TOASTS_PER_ACTION} messages.`,
          );
          return showMessage(text);
        },
      });
      setTimeout(iframe.close, ACTION_TIMEOUT_MS);
      try {
        await enforceLoadTimeout(iframe.load(document.body));
        await iframe.call("execute", actionId, getAppearance().locale, context);
      } catch (error) {
        evictDescription(listing);
        throw error;
      } finally {
        setTimeout(iframe.close, ACTION_GRACE_MS);
      }
    },
  };
}
