/** Sends a server's response to the sandbox. */
import { Buffer } from "node:buffer";
import type { IncomingMessage, ServerResponse } from "node:http";
import { pipeline, type Transform } from "node:stream";
import zlib from "node:zlib";
import { KIB } from "../../lib/units.ts";
import { createRangeSlicer, hasByteRange, type RequestedRange, selectRange } from "./byte_ranges.ts";
import { createEchoFilter, replaceEchoes } from "./echo_filter.ts";
import type { Replacement } from "./echo_forms.ts";
import { listResponseHeaders } from "./headers.ts";
import { ProxyError } from "./types.ts";

/** A body of up to this size is filtered whole, so it keeps a `Content-Length`. */
const MAX_BUFFERED_BYTES = 64 * KIB;
/** They describe the range with its margins. */
const RANGE_HEADERS = [
  "content-length",
  "content-range",
  "content-md5",
  "content-digest",
  "x-ms-content-crc64",
];
const MAX_CODING_COUNT = 3;
const DECODERS = new Map<string, () => Transform>([
  ["gzip", zlib.createGunzip],
  ["x-gzip", zlib.createGunzip],
  ["deflate", zlib.createInflate],
  ["br", zlib.createBrotliDecompress],
  ["zstd", zlib.createZstdDecompress],
]);

/** UTF-16, UTF-32, UTF-7 and EBCDIC, which a request can ask some servers for, and in which ASCII has other bytes. */
const NON_ASCII_CHARSET =
  /charset\s*=\s*"?(x-|cs)?(utf[-_]?(7|16|32)|ucs|unicode|iso[-_]?10646|ebcdic|(ibm|cp|ccsid)[-_]?(?!437|8[56]\d|125\d|9(32|36|49|50)\b)\d)/i;

/** In the order in which they apply. Throws for a coding or charset that would hide a credential from the filter. */
function createDecoders({ headers }: IncomingMessage): Transform[] {
  const codings = `${headers["content-encoding"] ?? ""},${headers["transfer-encoding"] ?? ""}`.toLowerCase()
    .replace(/chunked\s*$/, "").split(/[,\s]+/).filter((coding) => coding && coding !== "identity");
  const canDecode = codings.length <= MAX_CODING_COUNT && codings.every((coding) => DECODERS.has(coding));
  if (!canDecode || NON_ASCII_CHARSET.test(headers["content-type"] ?? "")) {
    throw new ProxyError(502, "The response has an encoding that the proxy cannot check for the credential.");
  }
  return codings.reverse().map((coding) => DECODERS.get(coding)!());
}

/** A failure destroys every stream, so the sandbox sees a truncated body as an error. */
function streamBody(message: IncomingMessage, transforms: Transform[], response: ServerResponse): void {
  response.flushHeaders();
  pipeline([message, ...transforms, response], () => {});
}

function readBody(message: IncomingMessage): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    message.on("data", (chunk: Buffer) => chunks.push(chunk));
    message.on("end", () => resolve(Buffer.concat(chunks))).on("error", reject);
  });
}

/** For a host that gets no credential. */
export function forwardResponse(message: IncomingMessage, response: ServerResponse): void {
  response.writeHead(message.statusCode!, message.statusMessage, listResponseHeaders(message).flat());
  streamBody(message, [], response);
}

/** Applies `replacements` to the status text, the headers and the decoded body. Trailers are dropped. */
export async function forwardFilteredResponse(
  message: IncomingMessage,
  response: ServerResponse,
  replacements: Replacement[],
  requestedRange?: RequestedRange,
): Promise<void> {
  const filterText = (text: string) => replaceEchoes(text, replacements);
  function writeHead(excludedNames: string[], addedHeaders: string[] = []): void {
    const headers = listResponseHeaders(message, excludedNames).flat().map(filterText);
    response.writeHead(message.statusCode!, filterText(message.statusMessage ?? ""), [
      ...headers,
      ...addedHeaders,
    ]);
  }

  const length = Number(message.headers["content-length"]);
  if (length === 0 || response.req.method === "HEAD" || [204, 304].includes(message.statusCode!)) {
    writeHead([]);
    message.resume();
    return void response.end();
  }
  const decoders = createDecoders(message);
  if (hasByteRange(message)) {
    // A range of a compressed body cannot be decoded.
    const range = selectRange(
      message.headers["content-range"],
      decoders.length === 0 ? requestedRange : undefined,
    );
    // A mask of the same length keeps the offsets of the other bytes.
    const filter = createEchoFilter(replacements.map(([secret]) => [secret, "*".repeat(secret.length)]));
    writeHead(RANGE_HEADERS, [
      "content-range",
      range.contentRange,
      "content-length",
      `${range.end - range.start}`,
    ]);
    return streamBody(message, [filter, createRangeSlicer(range)], response);
  }
  if (decoders.length === 0 && length <= MAX_BUFFERED_BYTES) {
    const bytes = await readBody(message);
    const text = bytes.toString("latin1");
    const filteredText = filterText(text);
    const body = filteredText === text ? bytes : Buffer.from(filteredText, "latin1");
    writeHead(["content-length"], ["content-length", String(body.length)]);
    return void response.end(body);
  }
  writeHead(["content-length", "content-encoding"]);
  streamBody(message, [...decoders, createEchoFilter(replacements)], response);
}
