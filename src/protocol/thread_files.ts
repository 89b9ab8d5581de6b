/** The rules for uploads and tools' files that the gateway, the sandbox, `testPlugin` and the workspace share. */
import { truncateCodePoints } from "../lib/text/length.ts";
import { MIB } from "../lib/units.ts";

export const MAX_BINARY_FILE_BYTES = 25 * MIB;
export const FILE_TOO_LARGE_MESSAGE = `A file may have at most ${MAX_BINARY_FILE_BYTES / MIB} MB.`;
/** The most files of one message, and the most that one tool call may write. */
export const MAX_ATTACHMENTS = 20;
export const MAX_CALL_FILES = 100;

export const UPLOADS_DIRECTORY = "/uploads/";
export const ARTIFACTS_DIRECTORY = "/artifacts/";

/** The image formats that every provider accepts, and that cannot contain a script. */
export const IMAGE_MEDIA_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

const MAX_STEM_LENGTH = 120;

export const getFileName = (path: string) => path.slice(path.lastIndexOf("/") + 1);

export const isTextMediaType = (mediaType: string) => /^text\/|[/+](json|xml)$/.test(mediaType);

/**
 * Returns a path in `directory` for the untrusted `name`, without its directories and its control and
 * bidirectional formatting characters. A number is appended while `isTaken` holds.
 */
export function createFilePath(directory: string, name: string, isTaken: (path: string) => boolean): string {
  const baseName = name.split(/[/\\]/).at(-1)!.replace(/[\p{Cc}\p{Cs}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, "")
    .normalize().trim();
  const [, rawStem = "", extension = ""] = /^(.+?)((?:\.tar)?\.\w{1,16})?$/.exec(baseName) ?? [];
  const truncated = truncateCodePoints(rawStem, MAX_STEM_LENGTH);
  const stem = /^\.*$/.test(truncated) ? "file" : truncated;
  for (let number = 1;; number++) {
    const path = `${directory}${stem}${number === 1 ? "" : `-${number}`}${extension}`;
    if (!isTaken(path)) return path;
  }
}
