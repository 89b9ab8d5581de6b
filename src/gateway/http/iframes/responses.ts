/** The responses under a ticket's path, with the headers that confine them. */
import { hash } from "node:crypto";
import type { ServerConfig } from "../../../protocol/deployment.ts";
import { ALLOWED_PROBE_URL, IFRAME_SANDBOX, toCspSource } from "../../../protocol/http/iframe_tickets.ts";
import type { Asset } from "../../plugins/catalog.ts";
import { createAssetResponse } from "../plugin_assets.ts";

/**
 * No Content Security Policy covers WebRTC, so it is removed before any other script runs. A nested `srcdoc` document
 * would have it again, and so this is the only script that a document's markup may start.
 */
const BOOTSTRAP_SCRIPT = `
for (const name of Object.getOwnPropertyNames(globalThis)) if (/^(webkit)?RTC/.test(name)) delete globalThis[name];
document.documentElement.append(Object.assign(document.createElement("script"), { type: "module", src: "runtime.js" }));
`;
const BOOTSTRAP_SOURCE = `'sha256-${hash("sha256", BOOTSTRAP_SCRIPT, "base64")}'`;
const BOOTSTRAP_POLICY =
  `script-src ${BOOTSTRAP_SOURCE} 'strict-dynamic' 'wasm-unsafe-eval'; worker-src blob:`;

const DOCUMENT = `<!doctype html>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>html, body { height: 100%; margin: 0 }</style>
<script>${BOOTSTRAP_SCRIPT}</script>
`;

const TICKET_HEADERS = {
  // The iframe's origin is `null`, and modules use `use-credentials`. These routes ignore cookies.
  "access-control-allow-origin": "null",
  "access-control-allow-credentials": "true",
  "cross-origin-resource-policy": "cross-origin",
  "referrer-policy": "no-referrer",
  "cache-control": "private, no-store",
  // An iframe could otherwise navigate to its own SVG, which has no `Connection-Allowlist`.
  "content-security-policy":
    "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'",
};

/**
 * Blocks what CSP cannot: WebRTC, and the connections that a browser opens for `<link rel=preconnect>`, a link under
 * the pointer or a navigation. The token `response-origin` crashes Chromium 156 if the host is an IPv6 address.
 */
function buildConnectionAllowlist(ticketUrl: string): string {
  const { protocol, hostname, port, pathname } = new URL(ticketUrl);
  const escapePattern = (text: string) => text.replace(/[:*?+(){}\\]/g, "\\$&");
  const base = `${protocol}//${escapePattern(hostname)}${port && `:${port}`}${escapePattern(pathname)}`;
  const patterns = ["*.js", "files/*", ALLOWED_PROBE_URL].map((pattern) => JSON.stringify(base + pattern));
  return `(${patterns.join(" ")})`;
}

export const createProbeResponse = (): Response =>
  new Response(null, { status: 204, headers: TICKET_HEADERS });

export function createIframeFileResponse(asset: Asset): Response {
  return createAssetResponse(asset, TICKET_HEADERS);
}

/** `ticketUrl` is the absolute URL of the ticket's path. */
export function createIframeDocumentResponse(ticketUrl: string, { corsOrigins }: ServerConfig): Response {
  const ticketSource = toCspSource(ticketUrl);
  const policy = [
    // Repeats the `sandbox` attribute, so that the origin is opaque even outside the workspace's iframe.
    `sandbox ${IFRAME_SANDBOX}`,
    `default-src ${ticketSource} data: blob:`,
    `script-src ${ticketSource} ${BOOTSTRAP_SOURCE} 'wasm-unsafe-eval'`,
    `style-src ${ticketSource} blob: 'unsafe-inline'`,
    "worker-src blob:",
    "frame-src 'none'",
    "object-src 'none'",
    "form-action 'none'",
    "base-uri 'none'",
    ["frame-ancestors 'self'", ...corsOrigins].join(" "),
  ];
  return new Response(DOCUMENT, {
    headers: {
      ...TICKET_HEADERS,
      "content-type": "text/html; charset=utf-8",
      // A request must satisfy both policies.
      "content-security-policy": `${policy.join("; ")}, ${BOOTSTRAP_POLICY}`,
      "x-dns-prefetch-control": "off",
      // By default Chromium runs a site's sandboxed iframes in one process, where a busy loop in one blocks all.
      "document-isolation-policy": "isolate-and-require-corp",
      "connection-allowlist": buildConnectionAllowlist(ticketUrl),
    },
  });
}
