/**
 * The egress process: it holds the credentials, and makes the HTTP requests of sandboxes that have a connection.
 * `main.ts` is its entry.
 * @module
 */
import { SYSTEM_CLOCK } from "../lib/async/clock.ts";
import { createLog } from "../lib/log/log.ts";
import type { ConnectionConfig } from "../protocol/connections.ts";
import type {
  EgressApi,
  EgressConfig,
  EgressControlApi,
  EgressGatewayApi,
  EgressGrant,
} from "../protocol/ipc/egress.ts";
import { invokeMethod } from "../protocol/ipc/rpc.ts";
import { createCredentialService } from "./credentials/credential_service.ts";
import { requirePluginAccess } from "./credentials/plugin_access.ts";
import { listenForGateway } from "./proxy/gateway_socket.ts";
import { createProxySockets } from "./proxy/sockets.ts";
import { createPublicFetch, fetchPublicDocument } from "./public_fetch.ts";
import { readProxySettings } from "./upstream/proxy_settings.ts";
import { createUpstream } from "./upstream/upstream.ts";

/** Creates the components. `getConnection` follows reloads. */
function createComponents(
  config: EgressConfig,
  getConnection: (name: string) => ConnectionConfig | undefined,
  gateway: EgressGatewayApi,
) {
  const log = createLog(config.logFormat);
  const clock = SYSTEM_CLOCK;
  const selectProxy = readProxySettings(Deno.env.get);
  const fetchPublic = createPublicFetch(createUpstream(selectProxy));
  const { source, api: credentialsApi } = createCredentialService({
    secretKey: config.secretKey,
    store: gateway,
    getConnection,
    fetchPublic,
    log,
    clock,
  });
  const api: EgressApi = {
    ...credentialsApi,
    getGatewaySocket: () => Promise.resolve(config.gatewaySocket),
    fetchPublicDocument: (url, maxBytes) => fetchPublicDocument(fetchPublic, url, maxBytes),
  };
  const credentials = requirePluginAccess(source, gateway, clock);
  const services = { getConnection, credentials, selectProxy, log, clock };
  return { api, services, sockets: createProxySockets(services) };
}

export function createEgressService(gateway: EgressGatewayApi): EgressControlApi {
  let connections: Map<string, ConnectionConfig>;
  let remoteGrants: Map<string, EgressGrant>;
  let gatewayListener: Promise<void> | undefined;
  let components: ReturnType<typeof createComponents>;
  return {
    async applyConfig(config) {
      remoteGrants = new Map(config.remoteGrants.map((grant) => [grant.plugin, grant]));
      connections = new Map(config.connections.map((connection) => [connection.name, connection]));
      components ??= createComponents(config, (name) => connections.get(name), gateway);
      // A cached credential was checked against the previous config.
      await components.api.clearCredentialCache();
      if (remoteGrants.size === 0) return;
      await (gatewayListener ??= listenForGateway(
        config.gatewaySocket,
        components.services,
        (name) => remoteGrants.get(name),
      ));
    },
    openSocket: (path, grant) => components.sockets.openSocket(path, grant),
    closeSocket: (path) => Promise.resolve(components.sockets.closeSocket(path)),
    issueCertificates: async (hostnames) =>
      await (await import("./certificates.ts")).issueCertificates(hostnames),
    handleGatewayRequest: (method, args) => invokeMethod(components.api, method, args),
  };
}
