/**
 * A range of a response may contain only a part of a credential, which the filter would not recognize. So the proxy
 * requests a margin on both sides, masks the credential in the wider range, and removes the margins.
 */
import type { Buffer } from "node:buffer";
import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import { Transform } from "node:stream";
import { hasRequestBody } from "./headers.ts";
import { ProxyError } from "./types.ts";

/** `Range`, and its vendors' variants such as `Request-Range` and `x-ms-range`. */
const RANGE_HEADER = /^(?!if-)(?!.*content-)(.+-)?range$/;

/** What the sandbox requested. A negative `first` counts from the end, and `last` may be `Infinity`. */
export interface RequestedRange {
  first: number;
  last: number;
  marginLength: number;
}

export interface ResponseRange {
  /** Indexes into the server's body. `end` is exclusive. */
  start: number;
  end: number;
  contentRange: string;
}

/**
 * In any other request a range may select what is written, copied or cleared, as `x-amz-copy-source-range` does, and so
 * must not change. Some APIs download with a POST that has no body.
 */
function isResponseRangeHeader(name: string, request: IncomingMessage): boolean {
  if (request.method === "GET") return RANGE_HEADER.test(name);
  return request.method === "POST" && name === "range" && !hasRequestBody(request);
}

/**
 * Widens a single byte range in `headers`, the copy of those of `request`, and returns it. Removes any other, as a
 * server may ignore a range.
 */
export function widenRange(
  request: IncomingMessage,
  headers: OutgoingHttpHeaders,
  marginLength: number,
): RequestedRange | undefined {
  let requested: RequestedRange | undefined;
  for (const name in headers) {
    if (!isResponseRangeHeader(name, request) || !/bytes/i.test(String(headers[name]))) continue;
    const [, from, to] = /^bytes=(\d{0,15})-(\d{0,15})$/i.exec(String(headers[name])) ?? [];
    const first = from ? Number(from) : -Number(to);
    const last = from && to ? Number(to) : Infinity;
    if (requested || !(from ? first <= last : first < 0)) {
      delete headers[name];
      continue;
    }
    requested = { first, last, marginLength };
    headers[name] = first < 0
      ? `bytes=${first - marginLength}`
      : `bytes=${Math.max(0, first - marginLength)}-${last < Infinity ? last + marginLength : ""}`;
  }
  return requested;
}

/** Whether the body is a range of bytes. Some APIs use these headers for pages of items. */
export function hasByteRange({ statusCode, headers }: IncomingMessage): boolean {
  return statusCode === 206 &&
    (/bytes/i.test(headers["content-range"] ?? "bytes") || /byteranges/i.test(headers["content-type"] ?? ""));
}

/** Returns the requested part of a body with `contentRange`. Throws unless that part has both margins. */
export function selectRange(contentRange = "", requested?: RequestedRange): ResponseRange {
  const match = /^bytes (\d{1,15})-(\d{1,15})\/(\d{1,15}|\*)$/i.exec(contentRange);
  if (match && requested) {
    const [sentFirst, sentLast] = [Number(match[1]), Number(match[2])];
    const total = match[3] === "*" ? Infinity : Number(match[3]);
    const { marginLength } = requested;
    const first = requested.first < 0 ? Math.max(0, total + requested.first) : requested.first;
    if (first >= total) throw new ProxyError(416, "The range starts after the end of the resource.");
    const last = Math.min(requested.last, sentLast === total - 1 ? sentLast : sentLast - marginLength);
    if (sentFirst <= Math.max(0, first - marginLength) && first <= last) {
      return {
        start: first - sentFirst,
        end: last + 1 - sentFirst,
        contentRange: `bytes ${first}-${last}/${match[3]}`,
      };
    }
  }
  throw new ProxyError(502, "The response has a byte range that the proxy cannot check for the credential.");
}

export function createRangeSlicer({ start, end }: ResponseRange): Transform {
  let offset = 0;
  return new Transform({
    transform(chunk: Buffer, _encoding, callback) {
      const slice = chunk.subarray(Math.max(0, start - offset), Math.max(0, end - offset));
      offset += chunk.length;
      callback(null, slice.length > 0 ? slice : undefined);
    },
    flush: (callback) => callback(offset < end ? new Error("The body is shorter than its range.") : null),
  });
}
