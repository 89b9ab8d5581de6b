/** The gateway's end of `protocol/ipc/file_messages.ts`. */
import { getErrorMessage } from "../../../lib/errors.ts";
import { decodeUtf8, parseJson } from "../../../lib/json/parse.ts";
import { MIB } from "../../../lib/units.ts";
import { STORAGE_UNAVAILABLE } from "../../../protocol/failure_text.ts";
import type { Channel } from "../../../protocol/ipc/channel.ts";
import { type FileRequestOperation, MAX_FILE_REQUEST_BYTES } from "../../../protocol/ipc/file_messages.ts";
import { ProtocolError } from "../../../protocol/ipc/frames.ts";
import { CALL_ENDED, type RequestErrorKind, ToSandbox } from "../../../protocol/ipc/messages.ts";
import {
  assertPathInArguments,
  createFileNotFoundError,
  NO_FILES_MESSAGE,
} from "../../../protocol/tool_files.ts";
import { PublicError } from "../../../sdk/errors.ts";
import { StorageUnavailableError } from "../../../storage/database.ts";
import type { ThreadFiles } from "../../files/thread_files.ts";
import type { InFlightCall } from "../in_flight_call.ts";

/** No request starts while a sandbox has this many unread bytes. */
const MAX_UNREAD_BYTES = 16 * MIB;

type Upload = ReturnType<typeof startUpload>;

interface Transfer {
  isBusy: boolean;
  download?: AsyncIterator<Uint8Array, void>;
  upload?: Upload;
}

/** Each method rejects with the error of `saveArtifact` once that has failed. */
function startUpload(files: ThreadFiles, name: string) {
  const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>();
  const writer = writable.getWriter();
  const saved = files.saveArtifact(name, readable);
  // An upload that is aborted has no request left to report its error.
  saved.catch(() => {});
  return {
    appendChunk: (chunk: Uint8Array) => Promise.race([writer.write(chunk).catch(() => saved), saved]),
    async commitFile(): Promise<string> {
      writer.close().catch(() => {});
      return (await saved).path;
    },
    abortUpload: () => void writer.abort().catch(() => {}),
  };
}

async function executeRequest(
  call: InFlightCall,
  transfer: Transfer,
  operation: FileRequestOperation,
  body: Uint8Array,
): Promise<Uint8Array | string> {
  // The thread comes from the call, never from the request.
  const { files } = call.context;
  if (!files || call.target.kind !== "tool") throw new PublicError(NO_FILES_MESSAGE);
  if (operation === "open") {
    const path = decodeUtf8(body);
    assertPathInArguments(path, parseJson(call.input));
    const file = await files.openFile(path);
    if (!file) throw createFileNotFoundError();
    transfer.download = file.readChunks();
    return `${file.size}`;
  }
  if (operation === "create") {
    transfer.upload?.abortUpload();
    transfer.upload = startUpload(files, decodeUtf8(body));
    return "";
  }
  if (operation === "commit" && transfer.upload) return await transfer.upload.commitFile();
  if (operation === "append" && transfer.upload) {
    return await transfer.upload.appendChunk(body).then(() => "");
  }
  const chunk = operation === "read" && (await transfer.download?.next())?.value;
  if (!chunk) throw new PublicError(`The operation "${operation}" has no open file.`);
  return chunk;
}

export function createFileService(channel: Channel, onError: (error: string) => void) {
  const transfers = new Map<InFlightCall, Transfer>();
  let drained: PromiseWithResolvers<void> | undefined;

  function describeError(error: unknown): [RequestErrorKind, string] {
    if (error instanceof PublicError) return ["public", error.message];
    onError(getErrorMessage(error));
    return error instanceof StorageUnavailableError
      ? ["unavailable", STORAGE_UNAVAILABLE]
      : ["refused", "The file operation failed. The operator's log says why."];
  }

  async function answerRequest(
    id: number,
    call: InFlightCall,
    operation: FileRequestOperation,
    body: Uint8Array,
  ) {
    const transfer = transfers.get(call)!;
    transfer.isBusy = true;
    try {
      if (channel.buffered >= MAX_UNREAD_BYTES) await (drained ??= Promise.withResolvers()).promise;
      if (call.isAborted || !transfers.has(call)) {
        channel.sendFrame(ToSandbox.answer, id, "refused", CALL_ENDED);
      } else {channel.sendFrame(
          ToSandbox.answer,
          id,
          "",
          await executeRequest(call, transfer, operation, body),
        );}
    } catch (error) {
      channel.sendFrame(ToSandbox.answer, id, ...describeError(error));
    }
    transfer.isBusy = false;
  }

  /** Discards the call's unfinished upload. */
  function releaseCall(call: InFlightCall): void {
    transfers.get(call)?.upload?.abortUpload();
    transfers.delete(call);
  }

  return {
    /** Throws if the request is too large or overlaps another of its call, neither of which the SDK sends. */
    handleRequest(id: number, call: InFlightCall, operation: FileRequestOperation, body: Uint8Array): void {
      if (transfers.getOrInsert(call, { isBusy: false }).isBusy || body.length > MAX_FILE_REQUEST_BYTES) {
        throw new ProtocolError(
          `File request ${id} overlaps another of call ${call.id}, or exceeds ${MAX_FILE_REQUEST_BYTES} bytes`,
        );
      }
      // `body` is a view of the read buffer.
      answerRequest(id, call, operation, new Uint8Array(body));
    },
    releaseCall,
    resumeRequests: () => drained = void drained?.resolve(),
    close: () => transfers.keys().forEach(releaseCall),
  };
}
