/** The gateway's RPC with the egress process, which the launcher relays. */
import type { LauncherApi } from "../protocol/ipc/control.ts";
import type { EgressApi, EgressGatewayApi } from "../protocol/ipc/egress.ts";
import { createRemoteProxy, invokeMethod } from "../protocol/ipc/rpc.ts";

export interface EgressLink {
  egress: EgressApi;
  /** Requests of the egress process wait until this is called. */
  serveApi(api: EgressGatewayApi): void;
  handleRequest(method: string, args: unknown[]): Promise<unknown>;
}

export function createEgressLink(launcher: Pick<LauncherApi, "callEgress">): EgressLink {
  const served = Promise.withResolvers<EgressGatewayApi>();
  return {
    egress: createRemoteProxy((method, args) => launcher.callEgress(method, args)),
    serveApi: served.resolve,
    handleRequest: async (method, args) => await invokeMethod(await served.promise, method, args),
  };
}
