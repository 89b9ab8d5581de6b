/**
 * Issues tickets, and serves under each the iframe's document, its runtime and one plugin's files. A ticket is signed
 * and not stored, so any replica accepts it.
 */
import { join } from "node:path";
import type { Hono } from "hono";
import { listDirectory } from "../../../lib/fs/directories.ts";
import { KIB } from "../../../lib/units.ts";
import { IFRAMES_PATH, PROBE_FILE, type Ticket } from "../../../protocol/http/iframe_tickets.ts";
import type { UserActor } from "../../../protocol/access/types.ts";
import { getSigningKey } from "../../../storage/signing_keys.ts";
import type { ApiEnv, OpenEnv, RouteServices } from "../env.ts";
import {
  createIframeDocumentResponse,
  createIframeFileResponse,
  createProbeResponse,
} from "../iframes/responses.ts";
import { issueTicket, readTicket } from "../iframes/tickets.ts";
import { createErrorResponse, createJsonResponse } from "../responses.ts";
import { assertSameViewer, PLUGIN_CODE_NOT_FOUND } from "../plugin_assets.ts";

const FILES_PREFIX = "files/";
const BASE_URL = /^https?:\/\/[!-~]{1,256}$/;

const getTicketPath = (namespace: string, ticket: string) => `${IFRAMES_PATH}${namespace}/${ticket}/`;

/** The iframe's runtime, and the chunks that it loads on first use. */
function readRuntimeFiles(buildDirectory: string) {
  const directory = join(buildDirectory, "frame");
  return new Map(
    listDirectory(directory).map(({ name }) => [name, Deno.readFileSync(join(directory, name))]),
  );
}

export function addIframeRoutes(
  open: Hono<OpenEnv>,
  api: Hono<ApiEnv>,
  { config, db, registry, auth, authorize, bodyReader }: RouteServices,
): void {
  let key: Uint8Array | undefined;
  let runtimeFiles: Map<string, Uint8Array<ArrayBuffer>> | undefined;
  const getTicketKey = async () => key ??= await getSigningKey(db, "tickets");
  const getSnapshot = (namespace: string) => registry.catalog.contributions.get(namespace)?.snapshot;

  function isNamespaceAllowed(user: UserActor | undefined, namespace: string, requestId: string): boolean {
    const plugin = registry.catalog.contributions.get(namespace)?.plugin;
    return user !== undefined && plugin !== undefined &&
      authorize(user, "use", { kind: "plugin", name: plugin.spec.name }, requestId);
  }

  api.post("/api/plugins/:namespace/ticket", async (c) => {
    const { loginId } = c.env.caller;
    if (loginId === null) return createErrorResponse(403, "Tickets are for browser logins, not API tokens.");
    assertSameViewer(c.req.raw, c.env.caller);
    const { entry, base } = await bodyReader.readJsonObject(c.req.raw, 4 * KIB);
    if (
      typeof entry !== "string" || typeof base !== "string" || !BASE_URL.test(base) || !URL.canParse(base)
    ) {
      return createErrorResponse(422, "A ticket needs the plugin's entry and the gateway's base URL.");
    }
    const namespace = c.req.param("namespace");
    const snapshot = getSnapshot(namespace);
    if (
      !snapshot || !isNamespaceAllowed(c.env.caller.principal, namespace, c.env.requestId) ||
      !entry.includes(snapshot.revision)
    ) {
      return createErrorResponse(404, PLUGIN_CODE_NOT_FOUND);
    }
    const { ui, source } = registry.catalog.contributions.get(namespace)!.plugin.spec;
    const requiresAllowlist = ui === "sandboxed" && !source.startsWith("builtin:");
    const ticket = issueTicket(await getTicketKey(), { namespace, revision: snapshot.revision }, {
      loginId,
      base,
    });
    const frame = getTicketPath(namespace, ticket);
    return createJsonResponse(
      {
        frame,
        entry: frame + FILES_PREFIX + snapshot.entry,
        requires_allowlist: requiresAllowlist,
      } satisfies Ticket,
    );
  });

  open.get(`${IFRAMES_PATH}:namespace/:ticket/*`, async (c) => {
    const { namespace, ticket } = c.req.param();
    // For any ticket, because the iframe could mistake an error for a blocked request.
    if (c.req.path === getTicketPath(namespace, ticket) + PROBE_FILE) return createProbeResponse();
    const snapshot = getSnapshot(namespace);
    const claims = snapshot &&
      readTicket(await getTicketKey(), { namespace, revision: snapshot.revision }, ticket);
    const ticketPath = getTicketPath(namespace, ticket);
    if (
      !claims || !c.req.path.startsWith(ticketPath) ||
      !isNamespaceAllowed(await auth.findLoginPrincipal(claims.loginId), namespace, c.env.requestId)
    ) {
      return createErrorResponse(404, PLUGIN_CODE_NOT_FOUND);
    }
    const path = c.req.path.slice(ticketPath.length);
    if (path === "") return createIframeDocumentResponse(claims.base + ticketPath, config.server);
    const bytes = (runtimeFiles ??= readRuntimeFiles(config.web.buildDir)).get(path);
    if (bytes) return createIframeFileResponse({ bytes, contentType: "text/javascript" });
    const asset = path.startsWith(FILES_PREFIX) && snapshot.files.get(path.slice(FILES_PREFIX.length));
    return asset ? createIframeFileResponse(asset) : createErrorResponse(404, PLUGIN_CODE_NOT_FOUND);
  });
}
