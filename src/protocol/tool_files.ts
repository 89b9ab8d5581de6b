/** The rules of `context.files` that the gateway, the sandbox and `testPlugin` share. */
import { PublicError } from "../sdk/errors.ts";
import { FILE_TOO_LARGE_MESSAGE, MAX_BINARY_FILE_BYTES } from "./thread_files.ts";

export const NO_FILES_MESSAGE = "Files are available only to a tool that is called in a conversation.";
/** Longer than any path, and than the part of a name that is kept. */
const MAX_NAME_LENGTH = 2000;

export const createFileNotFoundError = () => new PublicError("The conversation has no file with that path.");

function containsString(value: unknown, text: string): boolean {
  if (typeof value !== "object" || value === null) return value === text;
  return Object.values(value).some((child) => containsString(child, text));
}

/** Throws unless `path` is a whole string value, at any depth, of the tool call's `args`. */
export function assertPathInArguments(path: string, args: unknown): void {
  if (containsString(args, path)) return;
  throw new PublicError("A tool can read only a file whose path is one of its call's arguments.");
}

export function assertFileName(name: unknown, parameter: "name" | "path"): void {
  if (typeof name === "string" && name.length <= MAX_NAME_LENGTH) return;
  throw new TypeError(`${parameter} must be a string of at most ${MAX_NAME_LENGTH} characters.`);
}

/** Validates the arguments of `files.write`. Returns a copy of the bytes, which the plugin may change afterwards. */
export function parseWriteArguments(name: string, content: Uint8Array | ArrayBuffer | string): Uint8Array {
  assertFileName(name, "name");
  const bytes = typeof content === "string"
    ? new TextEncoder().encode(content)
    : content instanceof ArrayBuffer
    ? new Uint8Array(content)
    : content;
  if (!(bytes instanceof Uint8Array)) {
    throw new TypeError("bytes must be a Uint8Array, an ArrayBuffer or a string.");
  }
  if (bytes.length > MAX_BINARY_FILE_BYTES) throw new PublicError(FILE_TOO_LARGE_MESSAGE);
  return new Uint8Array(bytes);
}
