/** In a conversation, stores what a model cannot get as text: the rest of a long result, and its binary parts. */
import { getExtension } from "hono/utils/mime";
import { truncateBytes } from "../../lib/text/length.ts";
import type { ToolResult } from "../../sdk/types/middleware.ts";
import { ThreadFileError, type ThreadFiles } from "../files/thread_files.ts";
import { type FullToolResult, getBinaryContent } from "../../protocol/tool_content.ts";

const MAX_SAVED_PARTS = 16;

async function saveResultFile(files: ThreadFiles, label: string, name: string, bytes: Uint8Array) {
  try {
    return `[${label} is saved as ${(await files.saveArtifact(name, [bytes])).path}]`;
  } catch (error) {
    if (!(error instanceof ThreadFileError)) throw error;
    return `[${label} is not saved. ${error.message}]`;
  }
}

/** Returns the result for the model, with a line for each file. */
export async function saveResultFiles(
  { content, isError, connection, parts = [], wholeText }: FullToolResult,
  toolName: string,
  files: ThreadFiles,
): Promise<ToolResult> {
  const lines = [content];
  if (wholeText !== undefined) {
    lines.push(
      await saveResultFile(files, "The whole text", `${toolName}.txt`, new TextEncoder().encode(wholeText)),
    );
  }
  const binaries = parts.flatMap((part) => getBinaryContent(part) ?? []);
  for (const { data, mimeType } of binaries.slice(0, MAX_SAVED_PARTS)) {
    const name = `${toolName}.${getExtension(mimeType) ?? "bin"}`;
    lines.push(
      await saveResultFile(
        files,
        `The ${truncateBytes(mimeType, 64)} part`,
        name,
        Uint8Array.fromBase64(data),
      ),
    );
  }
  if (binaries.length > MAX_SAVED_PARTS) {
    lines.push(`[Only the first ${MAX_SAVED_PARTS} binary parts are saved.]`);
  }
  return { content: lines.join("\n"), isError, ...connection && { connection } };
}
