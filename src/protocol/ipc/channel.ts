import { type Frame, FrameReader, FrameWriter, ProtocolError } from "./frames.ts";
import type { Transport } from "./transport.ts";

interface ChannelHandlers {
  /** Throwing closes the channel with that error. */
  onFrame(frame: Frame): void;
  /** Called once. There is no error when either side closed between frames. */
  onClose(error?: unknown): void;
  /** Everything that was sent has been written. */
  onDrain?(): void;
  /** Whether to write a frame immediately instead of batching it. `joinsBatch`: earlier frames are waiting. */
  shouldFlush?(joinsBatch: boolean): boolean;
}

/** Frames over a transport, in both directions. Those sent in one turn of the event loop share writes. */
export class Channel {
  /** Bytes written and read so far. */
  transferredBytes = 0;
  readonly #transport: Transport;
  readonly #reader = new FrameReader();
  #handlers: ChannelHandlers;
  #nextBatch = new FrameWriter();
  #currentBatch = new FrameWriter();
  #isFlushScheduled = false;
  #isFlushing = false;
  #isClosed = false;

  constructor(transport: Transport, handlers: ChannelHandlers, maxFrameBytes?: number) {
    this.#transport = transport;
    this.#handlers = handlers;
    if (maxFrameBytes) this.#reader.maxBytes = maxFrameBytes;
    this.#readFrames();
  }

  /** Bytes that were sent and that the transport has not accepted yet. */
  get buffered(): number {
    return this.#nextBatch.length + this.#currentBatch.length;
  }

  /** Replaces the handlers and the frame size limit for subsequent frames. */
  setHandlers(handlers: ChannelHandlers, maxFrameBytes: number): void {
    this.#handlers = handlers;
    this.#reader.maxBytes = maxFrameBytes;
  }

  /** Throws `FrameTooLargeError`. Does nothing once the channel has closed. */
  sendFrame(kind: number, id = 0, head: Uint8Array | string = "", body: Uint8Array | string = ""): void {
    if (this.#isClosed) return;
    const joinsBatch = this.#nextBatch.length > 0;
    this.#nextBatch.append(kind, id, head, body);
    if (this.#isFlushing) return;
    if (this.#handlers.shouldFlush?.(joinsBatch)) return void this.#flush();
    // A microtask would run after each request and so make a write for each, which halves throughput.
    if (!this.#isFlushScheduled) setImmediate(this.#runScheduledFlush);
    this.#isFlushScheduled = true;
  }

  /** Stops reading frames, and returns the open transport. Call it in `onFrame`, while the peer waits for an answer. */
  detach(): Transport {
    this.#isClosed = true;
    return this.#transport;
  }

  close(error?: unknown): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#transport.close();
    this.#handlers.onClose(error);
  }

  readonly #runScheduledFlush = (): void => {
    this.#isFlushScheduled = false;
    if (!this.#isFlushing && this.#nextBatch.length > 0) this.#flush();
  };

  async #flush(): Promise<void> {
    this.#isFlushing = true;
    try {
      while (this.#nextBatch.length > 0 && !this.#isClosed) {
        const batch = this.#nextBatch;
        this.#nextBatch = this.#currentBatch;
        this.#currentBatch = batch;
        for (let rest = batch.getBytes(); rest.length > 0;) {
          const count = await this.#transport.write(rest);
          this.transferredBytes += count;
          rest = rest.subarray(count);
        }
        batch.clear();
      }
    } catch {
      // The peer has closed. Reading continues to the end of the stream, so its last frames still arrive.
      return;
    }
    this.#isFlushing = false;
    this.#handlers.onDrain?.();
  }

  async #readFrames(): Promise<void> {
    const deliverFrame = (frame: Frame) => {
      if (!this.#isClosed) this.#handlers.onFrame(frame);
    };
    try {
      while (!this.#isClosed) {
        const count = await this.#transport.read(this.#reader.getFreeSpace());
        if (count === null) break;
        this.transferredBytes += count;
        this.#reader.consumeBytes(count, deliverFrame);
      }
      this.close(
        this.#reader.hasPartialFrame
          ? new ProtocolError("The stream ended in the middle of a frame")
          : undefined,
      );
    } catch (error) {
      this.close(error instanceof Deno.errors.ConnectionReset ? undefined : error);
    }
  }
}
