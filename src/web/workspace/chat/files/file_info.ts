import { KIB, MIB } from "../../../../lib/units.ts";
import { IMAGE_MEDIA_TYPES, isTextMediaType } from "../../../../protocol/thread_files.ts";
import type { ThreadFile } from "../../../../sdk/types/messages.ts";
import { getThreadApiPath } from "../../state/threads.ts";

const MAX_SVG_PREVIEW_BYTES = 2 * MIB;

export const getContentPath = (threadId: string, { path }: ThreadFile) =>
  `${getThreadApiPath(threadId)}/files/content?${new URLSearchParams({ path })}`;

export function getPreviewKind({ media_type, size }: ThreadFile): "image" | "svg" | "text" | undefined {
  if (IMAGE_MEDIA_TYPES.includes(media_type)) return "image";
  if (media_type === "image/svg+xml" && size <= MAX_SVG_PREVIEW_BYTES) return "svg";
  return isTextMediaType(media_type) ? "text" : undefined;
}

export function formatFileSize(byteCount: number): string {
  if (byteCount < KIB) return `${byteCount} B`;
  return byteCount < MIB ? `${Math.round(byteCount / KIB)} KB` : `${Number((byteCount / MIB).toFixed(1))} MB`;
}
