/**
 * The byte format. A frame is three big-endian 32-bit words, a short text `head` and a `body`:
 *
 *     size of head and body | id | kind (8 bits), size of head (24 bits) | head | body
 */
import { KIB, MIB } from "../../lib/units.ts";
import { MAX_FRAME_BYTES } from "../limits.ts";

const HEADER_BYTES = 12;
const INITIAL_BUFFER_BYTES = 16 * KIB;
/** A buffer that has grown beyond this is released once it is empty. */
const MAX_RETAINED_BUFFER_BYTES = 2 * MIB;

export interface Frame {
  kind: number;
  id: number;
  head: string;
  /** A view of the read buffer: copy it to keep it beyond the handler's return. */
  body: Uint8Array<ArrayBuffer>;
}

/** The peer violated the protocol. */
export class ProtocolError extends Error {
  override name = "ProtocolError";
}

/** This side tried to send more than a frame holds. Nothing was sent. */
export class FrameTooLargeError extends RangeError {
  constructor() {
    super(`The message exceeds ${MAX_FRAME_BYTES / MIB} MiB.`);
  }
}

const encoder = new TextEncoder();
const decoder = new TextDecoder();

function getWord(bytes: Uint8Array, offset: number): number {
  return (bytes[offset]! << 24 | bytes[offset + 1]! << 16 | bytes[offset + 2]! << 8 | bytes[offset + 3]!) >>>
    0;
}

function setWord(bytes: Uint8Array, offset: number, word: number): void {
  bytes[offset] = word >>> 24;
  bytes[offset + 1] = word >>> 16;
  bytes[offset + 2] = word >>> 8;
  bytes[offset + 3] = word;
}

/** Collects bytes and text in one reused buffer, so that they share one write. */
export class ByteWriter {
  protected buffer = new Uint8Array(INITIAL_BUFFER_BYTES);
  length = 0;

  appendData(data: Uint8Array | string): void {
    this.length = this.writeData(data, this.length);
  }

  getBytes(): Uint8Array {
    return this.buffer.subarray(0, this.length);
  }

  clear(): void {
    this.length = 0;
    if (this.buffer.length > MAX_RETAINED_BUFFER_BYTES) this.buffer = new Uint8Array(INITIAL_BUFFER_BYTES);
  }

  /** Writes `data` from `offset`, and returns the end offset. */
  protected writeData(data: Uint8Array | string, offset: number): number {
    if (data.length === 0) return offset;
    this.reserveCapacity(offset + data.length);
    if (typeof data !== "string") {
      this.buffer.set(data, offset);
      return offset + data.length;
    }
    const { read, written } = encoder.encodeInto(data, this.buffer.subarray(offset));
    if (read === data.length) return offset + written;
    // A UTF-16 unit needs no more than three bytes.
    this.reserveCapacity(offset + written + 3 * (data.length - read));
    return this.writeData(data.slice(read), offset + written);
  }

  protected reserveCapacity(size: number): void {
    if (size <= this.buffer.length) return;
    const grown = new Uint8Array(Math.max(size, 2 * this.buffer.length));
    grown.set(this.buffer);
    this.buffer = grown;
  }
}

export class FrameWriter extends ByteWriter {
  append(kind: number, id: number, head: Uint8Array | string, body: Uint8Array | string): void {
    if (head.length + body.length > MAX_FRAME_BYTES) throw new FrameTooLargeError();
    const start = this.length + HEADER_BYTES;
    this.reserveCapacity(start);
    const headEnd = this.writeData(head, start);
    const end = this.writeData(body, headEnd);
    if (end - start > MAX_FRAME_BYTES) throw new FrameTooLargeError();
    setWord(this.buffer, start - 12, end - start);
    setWord(this.buffer, start - 8, id);
    setWord(this.buffer, start - 4, kind << 24 | headEnd - start);
    this.length = end;
  }
}

/** Splits incoming bytes into frames. Read into `getFreeSpace()`, then call `consumeBytes`. */
export class FrameReader {
  #buffer = new Uint8Array(INITIAL_BUFFER_BYTES);
  #length = 0;
  /** A frame that declares more is refused before any of it is buffered. */
  maxBytes = MAX_FRAME_BYTES;

  get hasPartialFrame(): boolean {
    return this.#length > 0;
  }

  getFreeSpace(): Uint8Array {
    return this.#length === 0 ? this.#buffer : this.#buffer.subarray(this.#length);
  }

  /** Passes each complete frame to `onFrame`. Throws a `ProtocolError` for an invalid header. */
  consumeBytes(count: number, onFrame: (frame: Frame) => void): void {
    const buffer = this.#buffer;
    const length = this.#length + count;
    let offset = 0;
    let requiredBytes = HEADER_BYTES;
    while (length - offset >= HEADER_BYTES) {
      const size = getWord(buffer, offset);
      const headSize = getWord(buffer, offset + 8) & 0xffffff;
      if (size > this.maxBytes) {
        throw new ProtocolError(`Received a frame of ${size} bytes; the limit is ${this.maxBytes}`);
      }
      if (headSize > size) {
        throw new ProtocolError(`Received a head of ${headSize} bytes in a frame of ${size}`);
      }
      const start = offset + HEADER_BYTES;
      if (start + size > length) {
        requiredBytes += size;
        break;
      }
      onFrame({
        kind: buffer[offset + 8]!,
        id: getWord(buffer, offset + 4),
        head: headSize === 0 ? "" : decoder.decode(buffer.subarray(start, start + headSize)),
        body: buffer.subarray(start + headSize, start + size),
      });
      offset = start + size;
    }
    this.#length = length - offset;
    // A read that fills the buffer shows that a larger one would save system calls.
    const capacity = Math.max(
      requiredBytes,
      Math.min(length === buffer.length ? 2 * length : 0, MAX_RETAINED_BUFFER_BYTES),
    );
    if (
      capacity > buffer.length ||
      (buffer.length > MAX_RETAINED_BUFFER_BYTES && requiredBytes <= INITIAL_BUFFER_BYTES)
    ) {
      this.#buffer = new Uint8Array(Math.max(capacity, INITIAL_BUFFER_BYTES));
      this.#buffer.set(buffer.subarray(offset, length));
    } else if (offset > 0) {
      buffer.copyWithin(0, offset, length);
    }
  }
}
