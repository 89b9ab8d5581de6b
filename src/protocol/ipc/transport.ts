/** A byte pipe. `Deno.Conn` is one. */
export interface Transport {
  /** Resolves to the number of bytes put in `buffer`, or `null` at the end. */
  read(buffer: Uint8Array): Promise<number | null>;
  /** Resolves to the number of bytes taken, which may be fewer than given. */
  write(bytes: Uint8Array): Promise<number>;
  close(): void;
}

/** A transport over a pair of streams, such as a child's output and input. */
export function createStreamTransport(
  readable: ReadableStream<Uint8Array>,
  writable: WritableStream<Uint8Array>,
): Transport {
  const reader = readable.getReader();
  const writer = writable.getWriter();
  let unread: Uint8Array | undefined;
  return {
    async read(buffer) {
      if (!unread?.length) unread = (await reader.read()).value;
      if (!unread) return null;
      const taken = unread.subarray(0, buffer.length);
      buffer.set(taken);
      unread = unread.subarray(taken.length);
      return taken.length;
    },
    async write(bytes) {
      await writer.write(bytes.slice());
      return bytes.length;
    },
    close() {
      // Either rejects if the other side went first.
      Promise.allSettled([reader.cancel(), writer.close()]);
    },
  };
}
