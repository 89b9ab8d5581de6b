/** TLS over an open connection, without two faults of `node:tls` in Deno 2.9. */
import { Duplex } from "node:stream";
import type { TLSSocket } from "node:tls";

/**
 * An empty write never completes, which blocks every later write. `node:http` makes one when a streamed body of known
 * length ends, so the next message on that connection would hang.
 */
function skipEmptyWrites(socket: TLSSocket): void {
  const [write, writev] = [socket._write.bind(socket), socket._writev!.bind(socket)];
  socket._write = (chunk, encoding, callback) =>
    chunk.length > 0 ? write(chunk, encoding, callback) : callback();
  socket._writev = (chunks, callback) =>
    chunks.some(({ chunk }) => chunk.length > 0) ? writev(chunks, callback) : callback();
}

/**
 * Calls `createSocket` with a stream that stands for `connection`. A TLS socket that had the connection itself would
 * go on reading while it is paused, and hold a whole download in memory.
 */
export function startTls(connection: Duplex, createSocket: (carrier: Duplex) => TLSSocket): TLSSocket {
  const carrier = new Duplex({
    read() {},
    write: (chunk, _encoding, callback) => connection.write(chunk, callback),
    final: (callback) => connection.end(callback),
    destroy(error, callback) {
      connection.destroy();
      callback(error);
    },
  });
  const socket = createSocket(carrier);
  skipEmptyWrites(socket);
  socket.on("resume", () => connection.resume()).on("close", () => carrier.destroy());
  connection.on("data", (chunk) => {
    if (!carrier.push(chunk) || socket.isPaused()) connection.pause();
  });
  carrier._read = () => void (socket.isPaused() || connection.resume());
  connection.on("end", () => carrier.push(null)).on("error", (error) => socket.destroy(error));
  return socket;
}
