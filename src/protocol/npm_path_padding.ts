/**
 * Deno lets a module import any URL under its npm directory with no permission, and only afterwards decodes it. So
 * `npm/..%2F..%2Fconfig.yaml` reads any file, and no flag or import map stops that. The kernel can: a plugin's npm
 * directory is at the end of this path, which is so long that the `../` needed to leave it exceed PATH_MAX.
 * Resolving modules through it is slow, so a sandbox that Landlock confines uses `UNPADDED_DIRECTORY` instead.
 */
const LEVELS = 128;
const PATH_MAX = Deno.build.os === "darwin" ? 1024 : 4096;
const SEGMENT_NAME = "_".repeat(PATH_MAX / LEVELS - "/../".length);

/** It leaves three bytes a level for the cache's own path and that of a package's file. */
export const NPM_PATH_PADDING = `${SEGMENT_NAME}/`.repeat(LEVELS);

/** Beside the padding, with hard links to the same packages. */
export const UNPADDED_DIRECTORY = "unpadded-packages";

/** Replaces the padding directories of a path in logs and errors. */
export const PADDING_MARKER = "/<padding>";
/** Also matches part of the padding, as in the path of a package's ancestor directory. */
const PADDING_PATTERN = new RegExp(`(?:/${SEGMENT_NAME}){2,}`, "g");

/** For text that a person reads, such as a stack trace. */
export function stripNpmPathPadding(text: string): string {
  return text.replaceAll(PADDING_PATTERN, PADDING_MARKER);
}
