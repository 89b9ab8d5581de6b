import { getErrorMessage } from "../../../lib/errors.ts";
import { decodeUtf8 } from "../../../lib/json/parse.ts";
import { KIB, MIB } from "../../../lib/units.ts";
import { STORAGE_UNAVAILABLE } from "../../../protocol/failure_text.ts";
import type { Channel } from "../../../protocol/ipc/channel.ts";
import { ProtocolError } from "../../../protocol/ipc/frames.ts";
import {
  CALL_ENDED,
  type RequestErrorKind,
  STORE_WINDOW,
  ToSandbox,
} from "../../../protocol/ipc/messages.ts";
import { parseStoreRequest, type StoreOperation } from "../../../protocol/ipc/store_messages.ts";
import { MAX_FRAME_BYTES } from "../../../protocol/limits.ts";
import type { RecordStore } from "../../../protocol/store/records.ts";
import { StorageUnavailableError } from "../../../storage/database.ts";

/** A read can bring a whole frame into memory, so only this many run at once for one sandbox. */
const MAX_READS = 8;
/**
 * A commit costs the database by its keys, and all plugins share one writer. So no commit starts while those of
 * the same sandbox that are running name this many bytes of keys, which a full window of single writes seldom does.
 */
const MAX_KEY_BYTES = 32 * KIB;
const LINE_FEED = 10;
/** No request starts while a sandbox has this many unread bytes. */
const MAX_UNREAD_BYTES = 16 * MIB;

interface StoreRequest {
  id: number;
  bytes: number;
  isRead: boolean;
  keyBytes: number;
  executeRequest(records: RecordStore): Promise<string>;
  /** `undefined` once the call has been cancelled or has passed its deadline. */
  getRecords(): RecordStore | undefined;
}

/** Answers one sandbox's store requests in order of arrival, with bounded memory whatever the sandbox does. */
export class StoreService {
  readonly #channel: Channel;
  readonly #onError: (error: string) => void;
  readonly #queue: StoreRequest[] = [];
  #pendingCount = 0;
  #pendingBytes = 0;
  #readCount = 0;
  #keyBytes = 0;

  constructor(channel: Channel, onError: (error: string) => void) {
    this.#channel = channel;
    this.#onError = onError;
  }

  /** Throws if the request is malformed or outside the window, neither of which the SDK sends. */
  enqueueRequest(
    id: number,
    operation: StoreOperation,
    body: Uint8Array,
    getRecords: StoreRequest["getRecords"],
  ): void {
    if (
      this.#pendingCount >= STORE_WINDOW.requests ||
      this.#pendingBytes >= STORE_WINDOW.bytes + MAX_FRAME_BYTES
    ) {
      throw new ProtocolError(
        `Store request ${id} exceeds the window of ${STORE_WINDOW.requests} requests or ${STORE_WINDOW.bytes} bytes`,
      );
    }
    const executeRequest = parseStoreRequest(operation, decodeUtf8(body));
    this.#pendingCount++;
    this.#pendingBytes += body.length;
    const isRead = operation !== "commit";
    // The keys are on a message's first line, and any values follow.
    const lineEnd = isRead ? 0 : body.indexOf(LINE_FEED);
    const keyBytes = lineEnd < 0 ? body.length : lineEnd;
    this.#queue.push({ id, bytes: body.length, isRead, keyBytes, executeRequest, getRecords });
    this.startRequests();
  }

  /** Starts queued requests, as far as the limits allow. */
  startRequests(): void {
    while (this.#queue.length > 0 && this.#channel.buffered < MAX_UNREAD_BYTES) {
      if (this.#queue[0]!.isRead ? this.#readCount >= MAX_READS : this.#keyBytes >= MAX_KEY_BYTES) return;
      this.#answerRequest(this.#queue.shift()!);
    }
  }

  /** Discards the queued requests of a sandbox that has exited. */
  close(): void {
    this.#queue.length = 0;
  }

  async #answerRequest(request: StoreRequest): Promise<void> {
    const sendError = (kind: RequestErrorKind, message: string) =>
      this.#channel.sendFrame(ToSandbox.answer, request.id, kind, message);
    if (request.isRead) this.#readCount++;
    this.#keyBytes += request.keyBytes;
    try {
      const records = request.getRecords();
      // Both branches wait, or a queue of aborted requests would recurse through `startRequests`.
      if (records) {
        this.#channel.sendFrame(ToSandbox.answer, request.id, "", await request.executeRequest(records));
      } else sendError("refused", await Promise.resolve(CALL_ENDED));
    } catch (error) {
      this.#onError(getErrorMessage(error));
      if (error instanceof StorageUnavailableError) sendError("unavailable", STORAGE_UNAVAILABLE);
      else sendError("refused", "The store failed. The operator's log says why.");
    }
    if (request.isRead) this.#readCount--;
    this.#keyBytes -= request.keyBytes;
    this.#pendingCount--;
    this.#pendingBytes -= request.bytes;
    this.startRequests();
  }
}
