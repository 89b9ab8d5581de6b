/** Determines a file's media type from its bytes. A client's `Content-Type` is never used. */
import { Buffer } from "node:buffer";
import { getMimeType, mimes } from "hono/utils/mime";
import { getUtf16Encoding } from "../../lib/text/decode_text.ts";
import { IMAGE_MEDIA_TYPES, isTextMediaType } from "../../protocol/thread_files.ts";

const BINARY_MEDIA_TYPE = "application/octet-stream";
const SIGNATURE_BYTES = 12;
/** Matched against the first bytes as Latin-1. */
const SIGNATURES: [RegExp, string][] = [
  [/^\x89PNG\r\n/, "image/png"],
  [/^\xff\xd8\xff/, "image/jpeg"],
  [/^GIF8[79]a/, "image/gif"],
  [/^RIFF.{4}WEBP/s, "image/webp"],
  [/^%PDF-/, "application/pdf"],
];
const OFFICE_PREFIX = "application/vnd.openxmlformats-officedocument";
const TYPES_BY_EXTENSION = {
  ...mimes,
  md: "text/markdown",
  tsv: "text/tab-separated-values",
  docx: `${OFFICE_PREFIX}.wordprocessingml.document`,
  pptx: `${OFFICE_PREFIX}.presentationml.presentation`,
  xlsx: `${OFFICE_PREFIX}.spreadsheetml.sheet`,
};

const getNamedType = (name: string) =>
  getMimeType(name.toLowerCase(), Object.assign(Object.create(null), TYPES_BY_EXTENSION))?.split(";")[0];

/** The media type of a file that is known to be text. */
export function getTextMediaType(name: string): string {
  const named = getNamedType(name);
  return named && isTextMediaType(named) ? named : "text/plain";
}

/** `firstChunk` is the start of the file. */
export function detectMediaType(name: string, firstChunk: Uint8Array): string {
  const start = Buffer.from(firstChunk.subarray(0, SIGNATURE_BYTES)).toString("latin1");
  const signed = SIGNATURES.find(([signature]) => signature.test(start));
  if (signed) return signed[1];
  if (getUtf16Encoding(firstChunk) || !firstChunk.includes(0)) return getTextMediaType(name);
  const named = getNamedType(name);
  return !named || isTextMediaType(named) || IMAGE_MEDIA_TYPES.includes(named) ? BINARY_MEDIA_TYPE : named;
}
