/** Responses that a browser saves, and can never render as a page or load as a script or style sheet. */
import { isTextMediaType } from "../../protocol/thread_files.ts";

const INERT_TEXT_TYPES = ["text/csv", "text/markdown", "text/tab-separated-values", "application/json"];

function formatDisposition(name: string): string {
  const encoded = encodeURIComponent(name.toWellFormed())
    .replace(/['()*]/g, (character) => `%${character.charCodeAt(0).toString(16)}`);
  return `attachment; filename="${name.replace(/[^\w .-]/g, "_")}"; filename*=UTF-8''${encoded}`;
}

/** `chunks` is read only as fast as the client receives it, and not at all for a HEAD request. */
export function createDownloadResponse(
  { name, mediaType, size }: { name: string; mediaType: string; size?: number },
  chunks: AsyncIterable<Uint8Array>,
): Response {
  const isActive = isTextMediaType(mediaType) && !INERT_TEXT_TYPES.includes(mediaType);
  return new Response(ReadableStream.from(chunks), {
    headers: {
      "content-type": isActive ? "text/plain" : mediaType,
      "content-disposition": formatDisposition(name),
      "content-security-policy": "sandbox; default-src 'none'",
      "cache-control": "private, no-store, no-transform",
      "x-content-type-options": "nosniff",
      ...size !== undefined && { "content-length": `${size}` },
    },
  });
}
