/**
 * One part of a tool's result, as in MCP. `data` and `blob` are Base64.
 *
 * ```ts
 * const part: ContentPart = { type: "image", data: Uint8Array.of(137, 80).toBase64(), mimeType: "image/png" };
 * ```
 */
export type ContentPart =
  | { type: "text"; text: string }
  | { type: "image" | "audio"; data: string; mimeType: string }
  | { type: "resource_link"; uri: string; name: string; description?: string; mimeType?: string }
  | {
    type: "resource";
    resource: { uri: string; mimeType?: string } & ({ text: string } | { blob: string });
  };
