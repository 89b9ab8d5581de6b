/** Converts the result of an MCP server's tool, or the content parts of a plugin's, to a `ToolResult`. */
import { Buffer } from "node:buffer";
import { isObject, type JsonObject } from "../lib/json/parse.ts";
import { truncateBytes } from "../lib/text/length.ts";
import { KIB, MIB } from "../lib/units.ts";
import { MAX_BINARY_RESULT_BYTES, MAX_TOOL_RESULT_BYTES } from "./limits.ts";
import type { ContentPart } from "../sdk/types/content.ts";
import type { ToolResult } from "../sdk/types/middleware.ts";

/** A result before middleware or a caller gets it. */
export interface FullToolResult extends ToolResult {
  /** Set if `content` is truncated. */
  wholeText?: string;
}

const MAX_PARTS = 1000;
const MAX_LABEL_LENGTH = 2048;
/** Leaves room for the marker, and for the paths of thread files. */
const MAX_KEPT_TEXT_BYTES = MAX_TOOL_RESULT_BYTES - 512;
const BINARY_LIMIT_TEXT = `a result's binary parts may have ${MAX_BINARY_RESULT_BYTES / MIB} MiB in all`;

const isLabel = (value: unknown): value is string =>
  typeof value === "string" && value.length <= MAX_LABEL_LENGTH;
const isBase64 = (value: unknown): value is string =>
  typeof value === "string" && value.length % 4 === 0 && !/[^A-Za-z0-9+/]/.test(value.replace(/==?$/, ""));
const createTextPart = (text: string): ContentPart => ({ type: "text", text });

/** Copies only the known fields, so that a client never gets a part that it would refuse. */
function parsePart(part: unknown): ContentPart | undefined {
  if (!isObject(part)) return;
  const { type, text, data, mimeType, resource, uri, name, description } = part;
  if (type === "text" && typeof text === "string") return { type, text };
  if ((type === "image" || type === "audio") && isBase64(data) && isLabel(mimeType)) {
    return { type, data, mimeType };
  }
  if (type === "resource_link" && isLabel(uri) && isLabel(name)) {
    return {
      type,
      uri,
      name,
      ...isLabel(description) && { description },
      ...isLabel(mimeType) && { mimeType },
    };
  }
  if (type !== "resource" || !isObject(resource) || !isLabel(resource.uri)) return;
  const labels = { uri: resource.uri, ...isLabel(resource.mimeType) && { mimeType: resource.mimeType } };
  if (typeof resource.text === "string") return { type, resource: { ...labels, text: resource.text } };
  if (isBase64(resource.blob)) return { type, resource: { ...labels, blob: resource.blob } };
}

/** The Base64 data and the media type of a binary part. */
export function getBinaryContent(part: ContentPart): { data: string; mimeType: string } | undefined {
  if (part.type === "image" || part.type === "audio") return part;
  if (part.type !== "resource" || !("blob" in part.resource)) return;
  return { data: part.resource.blob, mimeType: part.resource.mimeType ?? "application/octet-stream" };
}

function parseParts(content: unknown[]): ContentPart[] {
  let binaryBytes = 0;
  const parts = content.slice(0, MAX_PARTS).map((item) => {
    const part = parsePart(item) ?? createTextPart("[An invalid content part is omitted.]");
    const binary = getBinaryContent(part);
    const size = binary ? Buffer.byteLength(binary.data, "base64") : 0;
    if (binaryBytes + size > MAX_BINARY_RESULT_BYTES) {
      return createTextPart(`[${binary!.mimeType} of ${size} bytes is omitted: ${BINARY_LIMIT_TEXT}.]`);
    }
    binaryBytes += size;
    return part;
  });
  if (content.length > MAX_PARTS) {
    parts.push(createTextPart(`[${content.length - MAX_PARTS} parts are omitted.]`));
  }
  return parts;
}

export function renderPart(part: ContentPart): string {
  if (part.type === "text") return part.text;
  if (part.type === "resource_link") return `[${part.name}](${part.uri}) ${part.description ?? ""}`.trimEnd();
  if (part.type === "resource" && "text" in part.resource) return part.resource.text;
  const { data, mimeType } = getBinaryContent(part)!;
  return `[${mimeType}, ${Buffer.byteLength(data, "base64")} bytes]`;
}

function truncateText(text: string): string {
  const limit = `${MAX_TOOL_RESULT_BYTES / KIB} KiB`;
  const marker = `[Truncated: the result has ${
    Buffer.byteLength(text)
  } bytes of text, and the limit is ${limit}.]`;
  return `${truncateBytes(text, MAX_KEPT_TEXT_BYTES)}\n${marker}`;
}

/** `result` is untrusted, in the shape of MCP's `CallToolResult`. */
export function toToolResult(result: JsonObject): FullToolResult {
  const isError = result.isError === true;
  const structuredContent = isObject(result.structuredContent) ? result.structuredContent : undefined;
  const parts = parseParts(Array.isArray(result.content) ? result.content : []);
  if (parts.length === 0 && structuredContent) parts.push(createTextPart(JSON.stringify(structuredContent)));
  const isPlainText = parts.length === 1 && parts[0]!.type === "text";
  const text = isPlainText ? renderPart(parts[0]!) : parts.map(renderPart).join("\n");
  const converted: FullToolResult = { content: text, isError };
  if (structuredContent) converted.structuredContent = structuredContent;
  if (Buffer.byteLength(text) <= MAX_TOOL_RESULT_BYTES) {
    return isPlainText ? converted : { ...converted, parts };
  }
  const content = truncateText(text);
  const binaryParts = parts.filter(getBinaryContent);
  return {
    ...converted,
    content,
    ...binaryParts.length > 0 && { parts: [createTextPart(content), ...binaryParts] },
    wholeText: text,
  };
}
