/** The ticket protocol of sandboxed iframes, shared by the gateway and the workspace. */

/** Everything that an iframe may load is under this path. */
export const IFRAMES_PATH = "/frames/";

/** The body of `POST /api/plugins/{namespace}/ticket`. */
export interface TicketRequest {
  /** The listing's `entry`, which names the revision that the page discovered. */
  entry: string;
  /** The gateway's URL as the browser reaches it, with no trailing slash. A proxy hides that from the gateway. */
  base: string;
}

/** Paths without the deployment prefix. */
export interface Ticket {
  frame: string;
  entry: string;
  /** The module may load only if the browser blocks `BLOCKED_PROBE_URL`. */
  requires_allowlist: boolean;
}

/** Under a ticket's path. The iframe's Content Security Policy allows it with any query. */
export const PROBE_FILE = "probe";
/** The iframe's `Connection-Allowlist` blocks the first URL and allows the second. */
export const BLOCKED_PROBE_URL = `${PROBE_FILE}?blocked`;
export const ALLOWED_PROBE_URL = `${PROBE_FILE}?allowed`;

/**
 * The Content Security Policy source for everything under `url`. The policy's grammar has no way to write an
 * IPv6 address, or a name with an underscore, so on those hosts it is the whole origin.
 */
export function toCspSource(url: string): string {
  const { hostname, origin, pathname } = new URL(url);
  return /^[a-z0-9.-]+$/.test(hostname) ? origin + pathname.replace(/[;,]/g, encodeURIComponent) : "'self'";
}

/** The `sandbox` flags of every iframe. Without `allow-same-origin`, its origin is opaque. */
export const IFRAME_SANDBOX = "allow-scripts allow-forms allow-modals allow-downloads";
