/** What the routes that serve plugins' browser code share. */
import { KIB } from "../../lib/units.ts";
import { VIEWER_HEADER } from "../../protocol/http/plugin_listing.ts";
import type { Asset } from "../plugins/catalog.ts";
import type { Caller } from "./env.ts";
import { HttpError } from "./responses.ts";

export const PLUGIN_CODE_NOT_FOUND = "Plugin code not found; reload the page.";
const CHUNK_BYTES = 256 * KIB;

/**
 * The body is streamed, because a `Response` copies a byte array, and a client that stops reading would pin that
 * copy. The CSP prevents a file that is opened as a document, such as an SVG, from running a script.
 */
export function createAssetResponse(
  { bytes, contentType }: Asset,
  extraHeaders?: Record<string, string>,
): Response {
  let offset = 0;
  const body = new ReadableStream({
    pull(controller) {
      controller.enqueue(bytes.subarray(offset, offset += CHUNK_BYTES));
      if (offset >= bytes.length) controller.close();
    },
  });
  const headers = {
    "content-type": contentType,
    "content-length": `${bytes.length}`,
    "x-content-type-options": "nosniff",
    "content-security-policy": "sandbox",
    "cache-control": "private, max-age=31536000, immutable",
    "vary": "Cookie, Authorization",
    ...extraHeaders,
  };
  return new Response(body, { headers });
}

/** Throws a 409 if the request comes from a plugin view that was opened under another account. */
export function assertSameViewer(request: Request, { principal }: Caller): void {
  const viewer = request.headers.get(VIEWER_HEADER) ?? principal.userId;
  if (viewer !== principal.userId) throw new HttpError(409, "Account changed; reload this plugin view.");
}
