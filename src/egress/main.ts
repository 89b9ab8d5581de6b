/** The entry point of the egress process. The launcher's RPC uses its standard input and output. */
import type { EgressGatewayApi, EgressLauncherApi } from "../protocol/ipc/egress.ts";
import { connectRpc, createRemoteProxy } from "../protocol/ipc/rpc.ts";
import { createStreamTransport } from "../protocol/ipc/transport.ts";
import { createEgressService } from "./egress.ts";

// Standard output carries IPC frames, so output from libraries is redirected to standard error.
console.log = console.info = console.debug = console.error;

const launcher: EgressLauncherApi = connectRpc<EgressLauncherApi>(
  createStreamTransport(Deno.stdin.readable, Deno.stdout.writable),
  createEgressService(
    createRemoteProxy<EgressGatewayApi>((method, args) => launcher.callGateway(method, args)),
  ),
  () => Deno.exit(0),
);
