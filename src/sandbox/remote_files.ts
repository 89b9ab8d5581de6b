/** The sandbox's end of `protocol/ipc/file_messages.ts`. */
import { createQueue } from "../lib/async/queue.ts";
import { decodeUtf8 } from "../lib/json/parse.ts";
import { type FileRequestOperation, MAX_FILE_REQUEST_BYTES } from "../protocol/ipc/file_messages.ts";
import { assertFileName, parseWriteArguments } from "../protocol/tool_files.ts";
import type { ToolFiles } from "../sdk/types/files.ts";

type SendRequest = (operation: FileRequestOperation, body?: Uint8Array | string) => Promise<Uint8Array>;

export function createRemoteFiles(sendRequest: SendRequest): ToolFiles {
  const enqueueTransfer = createQueue(1);
  return {
    read: (path) =>
      enqueueTransfer(async () => {
        assertFileName(path, "path");
        const bytes = new Uint8Array(Number(decodeUtf8(await sendRequest("open", path))));
        for (let offset = 0; offset < bytes.length;) {
          const chunk = await sendRequest("read");
          bytes.set(chunk, offset);
          offset += chunk.length;
        }
        return bytes;
      }),
    async write(name, content) {
      const bytes = parseWriteArguments(name, content);
      return await enqueueTransfer(async () => {
        await sendRequest("create", name);
        for (let offset = 0; offset < bytes.length; offset += MAX_FILE_REQUEST_BYTES) {
          await sendRequest("append", bytes.subarray(offset, offset + MAX_FILE_REQUEST_BYTES));
        }
        return decodeUtf8(await sendRequest("commit"));
      });
    },
  };
}
