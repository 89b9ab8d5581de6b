/** The entry point of the gateway process. The launcher's RPC uses its standard input and output. */
import { dirname } from "node:path";
import type { GatewayApi, LauncherApi } from "../protocol/ipc/control.ts";
import { connectRpc } from "../protocol/ipc/rpc.ts";
import { createStreamTransport } from "../protocol/ipc/transport.ts";
import { createGateway } from "./gateway.ts";

// Standard output carries IPC frames, so output from libraries is redirected to standard error.
console.log = console.info = console.debug = console.error;

let socketDirectory: string | undefined;

/** The launcher has closed the pipe, or has died. Every acknowledged write is on disk already. */
function exitProcess(): never {
  try {
    if (socketDirectory) Deno.removeSync(socketDirectory, { recursive: true });
  } finally {
    Deno.exit(0);
  }
}

const launcher = connectRpc<LauncherApi>(
  createStreamTransport(Deno.stdin.readable, Deno.stdout.writable),
  {
    start(config, deployment) {
      socketDirectory = dirname(config.ipcSocket);
      return gateway.start(config, deployment);
    },
    applyDeployment: (deployment, restartAll) => gateway.applyDeployment(deployment, restartAll),
    recordReload: (report) => gateway.recordReload(report),
    stop: (drainTimeoutMs) => gateway.stop(drainTimeoutMs),
    handleEgressRequest: (method, args) => gateway.handleEgressRequest(method, args),
  } satisfies GatewayApi,
  exitProcess,
);
const gateway = createGateway(launcher);
