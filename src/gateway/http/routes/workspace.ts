/** Serves the workspace: one page for all of its paths, and its scripts and styles from memory. */
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { gzipSync } from "node:zlib";
import type { Hono } from "hono";
import { accepts } from "hono/accepts";
import { html } from "hono/html";
import { getMimeType } from "hono/utils/mime";
import type { GatewayConfig, ServerConfig } from "../../../protocol/deployment.ts";
import { ACCOUNT_ERROR_MESSAGES } from "../../../protocol/http/account_errors.ts";
import { PASSWORD_LINK_PATH } from "../../../protocol/http/accounts.ts";
import type { PageFailure, PageSettings } from "../../../protocol/http/page_settings.ts";
import type { Catalog } from "../../plugins/catalog.ts";
import { getPathPrefix } from "../edge/site.ts";
import type { OpenEnv } from "../env.ts";
import { createErrorResponse, HttpError } from "../responses.ts";
import type { Services } from "../../services.ts";

const PAGE_PATHS = ["/", "/setup", "/setup/", "/login", "/login/", PASSWORD_LINK_PATH, "/workspace/*"];
/** Programs request these paths, so a missing one gets JSON. */
const PROGRAM_PATHS = /^\/(api|static|frames|webhooks|\.well-known)\//;

const PAGE_HEADERS = {
  "content-type": "text/html; charset=utf-8",
  "cache-control": "no-cache",
  "cross-origin-opener-policy": "same-origin",
  "permissions-policy": "camera=(), microphone=(), geolocation=(), payment=()",
  "referrer-policy": "same-origin",
  "x-content-type-options": "nosniff",
  "x-frame-options": "DENY",
};

/** A file's URL contains the hash of the whole build, so its content is immutable. */
const FILE_HEADERS = {
  "cache-control": "public, max-age=31536000, immutable",
  "content-security-policy": "sandbox",
  "x-content-type-options": "nosniff",
  vary: "Accept-Encoding",
};

export type RenderPage = (status: number, failure?: PageFailure) => Response;

/** Also answers the unknown paths of `open`. */
export function addWorkspaceRoutes(open: Hono<OpenEnv>, { config, registry }: Services): RenderPage {
  // Loaded on the first request, because the gateway also runs without a web build.
  let loaded: ReturnType<typeof loadSite> | undefined;
  const getSite = () => loaded ??= loadSite(config);

  const renderPage: RenderPage = (status, failure = {}) =>
    new Response(buildPage(getSite().page, config.server, failure), {
      status,
      headers: { ...PAGE_HEADERS, "content-security-policy": buildPageCsp(config.server, registry.catalog) },
    });

  open.on("GET", PAGE_PATHS, () => renderPage(200));
  open.notFound(({ req, env }) => {
    const isPageRequest = req.method === "GET" && !config.terminal && !PROGRAM_PATHS.test(env.path) &&
      !req.header("accept")?.includes("json");
    return isPageRequest ? renderPage(404) : createErrorResponse(404, "Not found.");
  });

  open.get("/static/:version/:path{.+}", (c) => {
    const { version, files } = getSite();
    const file = c.req.param("version") === version && files.get(c.req.param("path"));
    if (!file) throw new HttpError(404, "Not found.");
    const headers = { ...FILE_HEADERS, "content-type": file.type };
    const encoding = accepts(c, { header: "Accept-Encoding", supports: ["gzip"], default: "identity" });
    return encoding === "gzip"
      ? new Response(file.gzipped, { headers: { ...headers, "content-encoding": "gzip" } })
      : new Response(file.bytes, { headers });
  });
  return renderPage;
}

/** The HTML that explains a failure to a client without JavaScript. The `html` template escapes its values. */
function formatFailure({ signInFailure, connectionFailure }: PageFailure): string {
  if (signInFailure) return `<p>${ACCOUNT_ERROR_MESSAGES[signInFailure.code](0)}</p>`;
  if (!connectionFailure) return "";
  const { detail, backUrl } = connectionFailure;
  return String(html`<p>${detail} <a href="${backUrl}">Back to Bulkhead</a></p>`);
}

function buildPage(template: string, server: ServerConfig, failure: PageFailure): string {
  const settings: PageSettings = {
    prefix: getPathPrefix(server),
    gatewayOrigin: getPublicOrigin(server),
    corsOrigins: server.corsOrigins,
    ...failure,
  };
  return template.replace("%SETTINGS%", () => encodeURIComponent(JSON.stringify(settings)))
    .replace("<noscript>", () => `<noscript>${formatFailure(failure)}`);
}

function loadSite({ web, server }: GatewayConfig) {
  // Besides its scripts, a build's directory contains metadata, and the iframes' runtime in `frame/`.
  const scripts = readDirectory(web.buildDir).filter(({ path }) => /^[^/]+\.js$/.test(path));
  const sources = [...readDirectory(web.staticDir), ...scripts];
  const hash = createHash("sha256");
  for (const { path, bytes } of sources) hash.update(`${path}\0${bytes.length}\0`).update(bytes);
  const version = hash.digest("hex").slice(0, 16);

  const files = new Map(sources.flatMap(({ path, bytes }) => {
    if (path === "index.html") return [];
    const type = getMimeType(path) ?? "application/octet-stream";
    return [[path, { type, bytes, gzipped: new Uint8Array(gzipSync(bytes)) }]];
  }));

  const page = readFileSync(join(web.staticDir, "index.html"), "utf8")
    .replaceAll("%STATIC%", () => `${getPathPrefix(server).replaceAll("&", "&amp;")}/static/${version}`);
  return { version, files, page };
}

const getPublicOrigin = ({ publicUrl }: ServerConfig) => publicUrl && new URL(publicUrl).origin;

function readDirectory(directory: string) {
  return readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .sort()
    .map((file) => ({ path: relative(directory, file), bytes: new Uint8Array(readFileSync(file)) }));
}

/**
 * `frame-src` prevents a plugin's iframe from navigating to another site. The policy is relaxed only for `ui:
 * trusted` modules, which run in the page: they may add styles and WASM, and inline ones load from a Blob.
 */
function buildPageCsp(server: ServerConfig, { contributions }: Catalog): string {
  const selfSources = `'self' ${getPublicOrigin(server) ?? ""}`.trim();
  const trusted = [...contributions.values()].flatMap(({ plugin, info }) =>
    plugin.spec.ui === "trusted" && info.enabled && info.frontend ? [info.frontend.transport] : []
  );
  const addIfTrusted = (sources: string) => trusted.length > 0 ? ` ${sources}` : "";
  return [
    "default-src 'none'",
    `script-src ${selfSources}${addIfTrusted("'wasm-unsafe-eval'")}${
      trusted.includes("inline-v1") ? " blob:" : ""
    }`,
    `style-src ${selfSources}${addIfTrusted("'unsafe-inline'")}`,
    `img-src ${selfSources} data: blob:`,
    `font-src ${selfSources} data: blob:`,
    `connect-src ${selfSources}${addIfTrusted("data: blob:")}`,
    `frame-src ${selfSources}`,
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ].join("; ");
}
