import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";

export type HeaderList = [name: string, value: string][];

/** They describe one connection, not the message. */
const HOP_HEADERS = new Set([
  "connection",
  "expect",
  "keep-alive",
  "proxy-authenticate",
  "proxy-authorization",
  "proxy-connection",
  "te",
  "trailer",
  "transfer-encoding",
  "upgrade",
]);

/** The headers to forward. The framing is that which the parser used, so a body cannot be read as a request. */
export function copyRequestHeaders({ headers }: IncomingMessage): OutgoingHttpHeaders {
  const copy: OutgoingHttpHeaders = {};
  for (const name in headers) if (!HOP_HEADERS.has(name)) copy[name] = headers[name];
  if (headers["transfer-encoding"]) copy["transfer-encoding"] = "chunked";
  return copy;
}

export function hasRequestBody({ headers }: IncomingMessage): boolean {
  return headers["transfer-encoding"] !== undefined || Number(headers["content-length"]) > 0;
}

/** The headers to forward, in their order and case, without those in `excludedNames`. */
export function listResponseHeaders(
  { rawHeaders }: IncomingMessage,
  excludedNames: string[] = [],
): HeaderList {
  const headers: HeaderList = [];
  for (let index = 0; index < rawHeaders.length; index += 2) {
    const name = rawHeaders[index]!.toLowerCase();
    if (HOP_HEADERS.has(name) || excludedNames.includes(name)) continue;
    headers.push([rawHeaders[index]!, rawHeaders[index + 1]!]);
  }
  return headers;
}
