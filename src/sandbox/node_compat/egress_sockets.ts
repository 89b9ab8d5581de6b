/** Sends HTTP clients that open their own sockets, such as npm's `undici`, through the sandbox's egress socket. */
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";

type ConnectToOrigin = (scheme: "http" | "https", host: string, port: number) => Promise<Duplex>;

/** A stream that callers can use as a socket at once, and that emits `events` when `connecting` resolves. */
function createDeferredSocket(connecting: Promise<Socket>, events: string[]): Duplex {
  const { Duplex } = process.getBuiltinModule("node:stream");
  let socket: Socket | undefined;
  const stream: Duplex = new Duplex({
    allowHalfOpen: false,
    // Node calls the other methods only after this one's callback.
    construct(callback) {
      connecting.then((connected) => {
        socket = connected.on("data", (chunk) => stream.push(chunk) || connected.pause())
          .on("end", () => stream.push(null)).on("error", (error) => stream.destroy(error));
        callback();
        if (!stream.destroyed) { for (const event of events) stream.emit(event); }
      }, callback);
    },
    read: () => void socket!.resume(),
    write: (chunk, _encoding, callback) => void socket!.write(chunk, callback),
    final: (callback) => void socket!.end(callback),
    destroy(error, callback) {
      socket?.destroy();
      callback(error);
    },
  });
  const returnStream = () => stream;
  return Object.assign(stream, {
    setNoDelay: returnStream,
    setKeepAlive: returnStream,
    setTimeout: returnStream,
    ref: () => (socket?.ref(), stream),
    unref: () => (socket?.unref(), stream),
  });
}

/** Replaces `connect({ host, port })` of `node:net` and `node:tls`. The proxy speaks only HTTP/1.1 on such a socket. */
export function routeSocketsThroughEgress(connectToOrigin: ConnectToOrigin): void {
  for (const [scheme, moduleName] of [["http", "node:net"], ["https", "node:tls"]] as const) {
    const module = process.getBuiltinModule(moduleName) as { connect(...args: unknown[]): Duplex };
    const { connect } = module;
    const events = scheme === "http" ? ["connect"] : ["connect", "secureConnect"];
    module.connect = (...args) => {
      const { host = "localhost", port, path, socket } = Object(args[0]);
      if (port === undefined || path || socket) return connect(...args);
      const stream = createDeferredSocket(connectToOrigin(scheme, host, port) as Promise<Socket>, events);
      return typeof args[1] === "function" ? stream.once(events.at(-1)!, args[1] as () => void) : stream;
    };
  }
}
