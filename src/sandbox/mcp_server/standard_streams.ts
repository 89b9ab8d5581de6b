/** Node's standard input and output over the gateway's socket, so that no other process relays a server's messages. */
import type { Readable, Writable } from "node:stream";
import { KIB } from "../../lib/units.ts";
import type { BatchedWriter } from "../../protocol/ipc/batched_writer.ts";
import type { Transport } from "../../protocol/ipc/transport.ts";

const READ_BUFFER_BYTES = 256 * KIB;

export function createStandardInput(transport: Transport): Readable {
  const { Readable } = process.getBuiltinModule("node:stream");
  const { Buffer } = process.getBuiltinModule("node:buffer");
  const buffer = new Uint8Array(READ_BUFFER_BYTES);
  const stream = new Readable({
    read() {
      transport.read(buffer).then(
        (count) => this.push(count === null ? null : Buffer.from(buffer.subarray(0, count))),
        () => this.push(null),
      );
    },
  });
  return Object.assign(stream, { ref: () => stream, unref: () => stream });
}

export function createStandardOutput(writer: BatchedWriter): Writable {
  const { Writable } = process.getBuiltinModule("node:stream");
  return new Writable({
    decodeStrings: false,
    // Each write completes at once, as it does on a pipe in Node.js.
    write(chunk: string | Uint8Array, _encoding, callback) {
      writer.write(chunk);
      callback();
    },
  });
}
