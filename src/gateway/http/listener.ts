import { getErrorMessage } from "../../lib/errors.ts";
import type { Log } from "../../lib/log/log.ts";
import type { GatewayConfig } from "../../protocol/deployment.ts";

interface Listener {
  url: string;
  /** Stops accepting connections, and waits up to `timeoutMs` for requests in flight. */
  close(timeoutMs: number): Promise<void>;
}

const RETRY_INTERVAL_MS = 250;
const LOG_INTERVAL_MS = 10_000;

/**
 * About 500 ms after the process starts, Deno initializes signal handling and loads `NODE_EXTRA_CA_CERTS`. With no
 * file descriptor free, the first panics and the second is skipped. This forces both before any client can connect.
 */
function initializeLazyRuntimeState(): void {
  const ignoreSignal = () => {};
  Deno.addSignalListener("SIGWINCH", ignoreSignal);
  Deno.removeSignalListener("SIGWINCH", ignoreSignal);
  Deno.createHttpClient({}).close();
}

/**
 * Serves on the configured address, or on the terminal's socket. `Deno.serve` closes its listening socket when
 * `accept` fails, as at the file descriptor limit, and keeps serving the established connections. The same address
 * is then bound again.
 */
export function startListener(
  { server: { host, port }, terminal }: GatewayConfig,
  handle: Deno.ServeHandler,
  log: Log,
): Listener {
  const onListen = () => {};
  let server: Deno.HttpServer;
  let retryTimer: ReturnType<typeof setTimeout> | undefined;
  let lastLoggedAt = -Infinity;
  let isClosing = false;

  function startServer(tcpPort: number): Deno.HttpServer {
    const started = terminal
      ? Deno.serve({ path: terminal.socket, onListen }, handle)
      : Deno.serve({ hostname: host, port: tcpPort, onListen, tcpBacklog: 4096 }, handle);
    started.finished.catch(scheduleRestart);
    return started;
  }

  function scheduleRestart(cause: unknown): void {
    if (isClosing) return;
    if (performance.now() - lastLoggedAt >= LOG_INTERVAL_MS) {
      lastLoggedAt = performance.now();
      log.error("cannot accept connections; retrying. If descriptors ran out, raise `ulimit -n`", {
        error: getErrorMessage(cause),
      });
    }
    retryTimer = setTimeout(() => {
      try {
        server = startServer(boundPort);
      } catch (error) {
        scheduleRestart(error);
      }
    }, RETRY_INTERVAL_MS);
  }

  initializeLazyRuntimeState();
  try {
    server = startServer(port);
  } catch (error) {
    if (!(error instanceof Deno.errors.AddrInUse)) throw error;
    throw new Error(`Port ${port} of ${host} is in use. Choose another with --port or server.port.`);
  }
  const boundPort = "port" in server.addr ? server.addr.port : port;
  const hostname = host.includes(":") ? `[${host}]` : host;
  return {
    url: terminal ? `unix:${terminal.socket}` : `http://${hostname}:${boundPort}`,
    async close(timeoutMs) {
      isClosing = true;
      clearTimeout(retryTimer);
      const timeout = Promise.withResolvers<void>();
      const timer = setTimeout(timeout.resolve, timeoutMs);
      await Promise.race([server.shutdown(), timeout.promise]);
      clearTimeout(timer);
    },
  };
}
