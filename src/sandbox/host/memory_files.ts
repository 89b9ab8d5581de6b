import { ARTIFACTS_DIRECTORY, createFilePath } from "../../protocol/thread_files.ts";
import {
  assertFileName,
  assertPathInArguments,
  createFileNotFoundError,
  parseWriteArguments,
} from "../../protocol/tool_files.ts";
import type { ToolFiles } from "../../sdk/types/files.ts";

/** `context.files` over a map, for a call of `testPlugin` with the arguments `args`. */
export function createMemoryFiles(bytesByPath: Map<string, Uint8Array>, args: unknown): ToolFiles {
  return {
    read: (path) =>
      Promise.try(() => {
        assertFileName(path, "path");
        assertPathInArguments(path, args);
        const bytes = bytesByPath.get(path);
        if (!bytes) throw createFileNotFoundError();
        return new Uint8Array(bytes);
      }),
    write: (name, content) =>
      Promise.try(() => {
        const bytes = parseWriteArguments(name, content);
        const path = createFilePath(ARTIFACTS_DIRECTORY, name, (path) => bytesByPath.has(path));
        bytesByPath.set(path, bytes);
        return path;
      }),
  };
}
