/**
 * `context.files` over IPC. A file may be larger than a frame, so it is sent in chunks. A call has one transfer, and
 * one unanswered request, at a time.
 *
 * | operation | request              | answer             |
 * | --------- | -------------------- | ------------------ |
 * | `open`    | the path             | the size           |
 * | `read`    |                      | the next chunk     |
 * | `create`  | the name             |                    |
 * | `append`  | the next chunk       |                    |
 * | `commit`  |                      | the new file's path |
 */
import { KIB } from "../../lib/units.ts";

export type FileRequestOperation = "open" | "read" | "create" | "append" | "commit";

/** The limit of a request's body. */
export const MAX_FILE_REQUEST_BYTES = 256 * KIB;
