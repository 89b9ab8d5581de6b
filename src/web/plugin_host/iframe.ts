/** The lifecycle of one sandboxed iframe. Everything that it sends is untrusted. */
import { SYSTEM_CLOCK, waitForDelay } from "../../lib/async/clock.ts";
import { KIB, MIB } from "../../lib/units.ts";
import type { Ticket, TicketRequest } from "../../protocol/http/iframe_tickets.ts";
import { type Call, connectChannel } from "../plugin_api/channel.ts";
import { assertCondition } from "../../lib/errors.ts";
import type { IframeApi, PageApi } from "../plugin_api/protocol.ts";
import { sendPluginRequest } from "./requests.ts";
import type { RunnerOptions } from "./types.ts";

export interface PluginIframe {
  element: HTMLIFrameElement;
  call: Call<IframeApi>;
  /** Aborts when the iframe is closed. */
  closed: AbortSignal;
  close(): void;
  /** Closes the iframe and logs `reason` to the console. */
  closeForViolation(reason: unknown): void;
  /** Appends the iframe to `parent`, and loads the plugin's module into it. */
  load(parent: HTMLElement): Promise<void>;
}

export class UnsupportedBrowserError extends Error {}

const MAX_MESSAGE_LENGTH = MIB;
const MAX_MESSAGES_PER_SECOND = 2000;
/** Each this many characters count as one more message toward the rate limit. */
const MESSAGE_COST_UNIT_LENGTH = 16 * KIB;
const INITIAL_LOAD_TIMEOUT_MS = 2000;
const PROCESS_EXIT_MS = 1500;

/** Returns a function that throws if a message exceeds the length limit or the rate limit. */
function createMessageLimiter(namespace: string) {
  let windowStartMs = 0;
  let windowCost = 0;
  return (length: number) => {
    if (performance.now() - windowStartMs > 1000) [windowStartMs, windowCost] = [performance.now(), 0];
    windowCost += 1 + length / MESSAGE_COST_UNIT_LENGTH;
    assertCondition(
      length <= MAX_MESSAGE_LENGTH,
      `Plugin "${namespace}" sent a message of ${length} characters; the limit is ${MAX_MESSAGE_LENGTH}.`,
    );
    assertCondition(
      windowCost <= MAX_MESSAGES_PER_SECOND,
      `Plugin "${namespace}" exceeded the limit of ${MAX_MESSAGES_PER_SECOND} messages per second.`,
    );
  };
}

/**
 * Resolves once the iframe's document has loaded. Outside a secure context iframes share a process, so this one may
 * join a process that another has frozen. On a timeout it is removed, so that the process can exit.
 */
async function insertIframe(element: HTMLIFrameElement, parent: HTMLElement, closed: AbortSignal) {
  const loaded = new Promise((resolve) => element.onload = resolve);
  for (let timeoutMs = INITIAL_LOAD_TIMEOUT_MS;; timeoutMs *= 2) {
    closed.throwIfAborted();
    parent.append(element);
    if (await (isSecureContext ? loaded : Promise.race([loaded, waitForDelay(SYSTEM_CLOCK, timeoutMs)]))) {
      return;
    }
    element.remove();
    await waitForDelay(SYSTEM_CLOCK, PROCESS_EXIT_MS);
  }
}

/** `sandbox` and `services` are all that this iframe may do. The caller closes it. */
export function createIframe(
  { listing, workspace }: RunnerOptions,
  sandbox: string,
  services: Partial<PageApi>,
): PluginIframe {
  const { namespace, module, settings } = listing;
  const { getUrl } = workspace.gateway;
  const element = Object.assign(document.createElement("iframe"), { sandbox, referrerPolicy: "no-referrer" });
  const lifetime = new AbortController();
  const closed = lifetime.signal;
  const { port1, port2 } = new MessageChannel();
  const checkMessageLimits = createMessageLimiter(namespace);

  function close(reason?: unknown) {
    lifetime.abort(reason);
    element.remove();
  }

  function closeForViolation(error: unknown) {
    console.error(`The iframe of ${namespace} was closed.`, error);
    close(error);
  }

  // Only the port is read. Messages to the window still cost CPU time, so they count toward the rate limit.
  addEventListener("message", ({ source }) => {
    try {
      if (source === element.contentWindow) checkMessageLimits(0);
    } catch (error) {
      closeForViolation(error);
    }
  }, { signal: closed });
  const call = connectChannel<IframeApi>(port1, services, {
    signal: closed,
    checkMessage: (text) => checkMessageLimits(text.length),
    onViolation: closeForViolation,
  });

  async function load(parent: HTMLElement) {
    const request: TicketRequest = { entry: listing.entry!, base: getUrl("/").slice(0, -1) };
    const response = await sendPluginRequest(listing, workspace, `/api/plugins/${namespace}/ticket`, request);
    const ticket: Ticket = await response.json();
    element.src = getUrl(ticket.frame);
    await insertIframe(element, parent, closed);
    element.onload = () => closeForViolation(new Error("The iframe tried to navigate."));
    // An opaque origin cannot be named. The document is the gateway's, and no plugin code has run in it yet.
    element.contentWindow?.postMessage(null, "*", [port2]);
    if (ticket.requires_allowlist && !await call("isAllowlistEnforced")) {
      throw new UnsupportedBrowserError(
        `This browser does not enforce Connection-Allowlist, so ${namespace} needs "ui: any_browser" to run in it.`,
      );
    }
    await call("load", getUrl(ticket.entry), { namespace, module, settings });
  }

  return { element, call, closed, close: () => close(), closeForViolation, load };
}
