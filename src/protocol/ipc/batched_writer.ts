import { ByteWriter } from "./frames.ts";
import type { Transport } from "./transport.ts";

/** Writes an unframed stream, in which the chunks of one batch share a system call. */
export class BatchedWriter {
  readonly #transport: Pick<Transport, "write">;
  readonly #scheduleFlush: (flush: () => void) => void;
  #nextBatch = new ByteWriter();
  #currentBatch = new ByteWriter();
  #isFlushPending = false;

  /** `scheduleFlush` decides when a batch ends. */
  constructor(transport: Pick<Transport, "write">, scheduleFlush: (flush: () => void) => void) {
    this.#transport = transport;
    this.#scheduleFlush = scheduleFlush;
  }

  /** The bytes that the transport has not accepted yet. */
  get bufferedLength(): number {
    return this.#nextBatch.length + this.#currentBatch.length;
  }

  /** Copies `chunk`, and then `suffix`. */
  write(chunk: string | Uint8Array, suffix = ""): void {
    this.#nextBatch.appendData(chunk);
    this.#nextBatch.appendData(suffix);
    if (this.#isFlushPending) return;
    this.#isFlushPending = true;
    this.#scheduleFlush(this.#flush);
  }

  readonly #flush = async (): Promise<void> => {
    try {
      while (this.#nextBatch.length > 0) {
        const batch = this.#nextBatch;
        this.#nextBatch = this.#currentBatch;
        this.#currentBatch = batch;
        let rest = batch.getBytes();
        while (rest.length > 0) rest = rest.subarray(await this.#transport.write(rest));
        batch.clear();
      }
      this.#isFlushPending = false;
    } catch {
      // The peer has closed, which the reader of the transport reports.
    }
  };
}
