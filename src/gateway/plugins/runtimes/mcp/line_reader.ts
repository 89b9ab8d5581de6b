import { KIB } from "../../../../lib/units.ts";
import { ProtocolError } from "../../../../protocol/ipc/frames.ts";
import { MAX_MESSAGE_BYTES, MESSAGE_TOO_LARGE } from "./server_message.ts";

const INITIAL_BUFFER_BYTES = 64 * KIB;
/** A buffer that has grown beyond this is released once it is empty. */
const MAX_RETAINED_BUFFER_BYTES = 512 * KIB;
const LINE_FEED = 0x0a;

/** Splits a byte stream into lines, and never holds more than one line of `maxLineBytes` and its line feed. */
export class LineReader {
  readonly #maxLineBytes: number;
  #buffer: Uint8Array;
  #length = 0;

  constructor(maxLineBytes = MAX_MESSAGE_BYTES) {
    this.#maxLineBytes = maxLineBytes;
    this.#buffer = new Uint8Array(Math.min(INITIAL_BUFFER_BYTES, maxLineBytes + 1));
  }

  /** Returns where the next read must put its bytes. Throws a `ProtocolError` if a line exceeds the limit. */
  getFreeSpace(): Uint8Array {
    if (this.#length > this.#maxLineBytes) throw new ProtocolError(MESSAGE_TOO_LARGE);
    if (this.#length === this.#buffer.length) {
      const grown = new Uint8Array(Math.min(4 * this.#length, this.#maxLineBytes + 1));
      grown.set(this.#buffer);
      this.#buffer = grown;
    }
    return this.#buffer.subarray(this.#length);
  }

  /** Calls `onLine` for each line that `count` more bytes complete. A line is valid until `onLine` returns. */
  consumeBytes(count: number, onLine: (line: Uint8Array) => void): void {
    const bytes = this.#buffer.subarray(0, this.#length + count);
    let start = 0;
    for (let end = bytes.indexOf(LINE_FEED, this.#length); end >= 0; end = bytes.indexOf(LINE_FEED, start)) {
      onLine(this.#buffer.subarray(start, end));
      start = end + 1;
    }
    this.#length = bytes.length - start;
    if (start > 0) this.#buffer.copyWithin(0, start, bytes.length);
    if (this.#length === 0 && this.#buffer.length > MAX_RETAINED_BUFFER_BYTES) {
      this.#buffer = new Uint8Array(INITIAL_BUFFER_BYTES);
    }
  }
}
