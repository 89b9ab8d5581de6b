import { MAX_CALL_FILES } from "../../protocol/thread_files.ts";
import { PublicError } from "../../sdk/errors.ts";
import type { ThreadFile } from "../../sdk/types/messages.ts";
import type { ThreadFiles } from "./thread_files.ts";

/** Returns `files` for one tool call. It limits the call's artifacts, and adds each to `artifacts`. */
export function recordArtifacts(files: ThreadFiles, artifacts: ThreadFile[]): ThreadFiles {
  let attemptCount = 0;
  return {
    ...files,
    async saveArtifact(name, source) {
      if (++attemptCount > MAX_CALL_FILES) {
        throw new PublicError(`A tool call may write at most ${MAX_CALL_FILES} files.`);
      }
      const file = await files.saveArtifact(name, source);
      artifacts.push(file);
      return file;
    },
  };
}
