/** One request of a sandbox: authorize its origin, inject credentials, forward it, and filter the response. */
import type { IncomingMessage, ServerResponse } from "node:http";
import { getErrorMessage } from "../../lib/errors.ts";
import { type ConnectionConfig, getPlaceholder } from "../../protocol/connections.ts";
import type { Upstream, UpstreamRequest } from "../upstream/upstream.ts";
import { type RequestedRange, widenRange } from "./byte_ranges.ts";
import { authorizeTarget, parseDestination } from "./destination.ts";
import { replaceEchoes } from "./echo_filter.ts";
import { listEchoForms, type Replacement } from "./echo_forms.ts";
import { copyRequestHeaders, hasRequestBody } from "./headers.ts";
import { findPlaceholder, type RequestHead } from "./injection.ts";
import { forwardFilteredResponse, forwardResponse } from "./response.ts";
import { createRevocationWatch } from "./revocation.ts";
import { type ProxyContext, ProxyError } from "./types.ts";

export type RequestHandler = (request: IncomingMessage, response: ServerResponse, boundOrigin?: URL) => void;

const REPEATABLE_METHODS = ["GET", "HEAD", "OPTIONS"];

/** Logs `error`, and returns the answer for the sandbox. Neither has a path, a header or a credential. */
export function reportProxyError(
  { log, grant }: ProxyContext,
  error: unknown,
  replacements: Replacement[] = [],
): { status: number; body: string } {
  const status = error instanceof ProxyError ? error.status : 502;
  const message = replaceEchoes(getErrorMessage(error), replacements);
  const detail = error instanceof ProxyError ? message : `The proxy's request failed: ${message}`;
  log.warn("egress request failed", { plugin: grant.plugin, user_id: grant.userId, status, error: detail });
  return { status, body: JSON.stringify({ detail }) };
}

/** Streams the body of `request`, and resolves when the response's head arrives. */
function sendRequest(
  upstream: Upstream,
  options: UpstreamRequest,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const outgoing = upstream.createRequest(options);
    const hasBody = hasRequestBody(request);
    let message: IncomingMessage | undefined;
    outgoing.on("response", (incoming) => resolve(message = incoming));
    outgoing.on("error", (error: NodeJS.ErrnoException) => {
      // The server closed an idle connection just as it was reused.
      const canRepeat = outgoing.reusedSocket && error.code === "ECONNRESET" && !message && !hasBody &&
        !response.destroyed && REPEATABLE_METHODS.includes(options.method);
      if (canRepeat) resolve(sendRequest(upstream, options, request, response));
      else reject(error);
    });
    outgoing.on("upgrade", (_message, socket) => {
      socket.destroy();
      reject(new Error("the server switched protocols unasked"));
    });
    response.on("close", () => {
      if (message?.complete && outgoing.writableEnded) return;
      // The rest of the body is discarded, so that the sandbox's connection stays usable.
      request.unpipe(outgoing).resume();
      outgoing.destroy();
    });
    if (!hasBody) return void outgoing.end();
    if (options.headers["transfer-encoding"]) outgoing.flushHeaders();
    request.pipe(outgoing);
  });
}

export function createRequestHandler(context: ProxyContext): RequestHandler {
  const { grant, credentials, upstream } = context;
  const watchForRevocation = createRevocationWatch(context);
  /** By connection. The previous credential is included: it may still be valid, and in the server's records. */
  const echoForms = new Map<string, { credential: string; current: Replacement[]; all: Replacement[] }>();

  function getEchoForms(connectionName: string, credential?: string): Replacement[] {
    const cached = echoForms.get(connectionName);
    if (credential === undefined || cached?.credential === credential) return cached?.all ?? [];
    const current = listEchoForms(credential, getPlaceholder(connectionName));
    const all = [...current, ...cached?.current ?? []];
    echoForms.set(connectionName, { credential, current, all });
    return all;
  }

  /** Changes `head`. Adds to `replacements` even with no placeholder, since a server can repeat an earlier request. */
  async function injectCredentials(
    head: RequestHead,
    connections: ConnectionConfig[],
    origin: string,
    replacements: Replacement[],
    response: ServerResponse,
  ): Promise<void> {
    for (const connection of connections) {
      const lookup = await credentials.getCredential(connection, grant, origin);
      const inject = findPlaceholder(head, connection);
      // During an outage the credential is unknown, so the response could not be filtered.
      if (!lookup.ok && (inject || lookup.isTemporary)) {
        throw new ProxyError(lookup.isTemporary ? 503 : 428, lookup.reason);
      }
      replacements.push(...getEchoForms(connection.name, lookup.ok ? lookup.value : undefined));
      if (!lookup.ok || !inject) continue;
      const encodedForm = inject(lookup.value);
      if (encodedForm) replacements.push(encodedForm);
      watchForRevocation({ connection, origin, response });
    }
  }

  return async (request, response, boundOrigin) => {
    const replacements: Replacement[] = [];
    try {
      const { target, path } = parseDestination(request.url!, boundOrigin);
      const connections = authorizeTarget(context, target);
      const options = { target, path, method: request.method!, headers: copyRequestHeaders(request) };
      await injectCredentials(options, connections, target.origin, replacements, response);
      if (response.destroyed) return;
      let range: RequestedRange | undefined;
      if (replacements.length > 0) {
        const marginLength = Math.max(...replacements.map(([secret]) => secret.length));
        range = widenRange(request, options.headers, marginLength);
        // A range of a compressed body cannot be decoded.
        const canDecode = request.headers["accept-encoding"]?.includes("gzip") && !range;
        options.headers["accept-encoding"] = canDecode ? "gzip" : "identity";
      }
      const message = await sendRequest(upstream, options, request, response);
      if (replacements.length === 0) forwardResponse(message, response);
      else await forwardFilteredResponse(message, response, replacements, range);
    } catch (error) {
      if (response.headersSent || response.destroyed) return void response.destroy();
      const { status, body } = reportProxyError(context, error, replacements);
      response.writeHead(status, "Proxy Error", { "content-type": "application/json" }).end(body);
    }
  };
}
