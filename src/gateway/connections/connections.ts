/** The connections of the current config, and everything that the gateway does with their credentials. */
import type { Clock } from "../../lib/async/clock.ts";
import type { Log } from "../../lib/log/log.ts";
import type { ConnectionSpec } from "../../protocol/connections.ts";
import type { CredentialId } from "../../protocol/credentials.ts";
import type { Deployment, GatewayConfig } from "../../protocol/deployment.ts";
import { CONNECTIONS_PAGE_PATH } from "../../protocol/http/connections.ts";
import type { CredentialsApi } from "../../protocol/ipc/credentials.ts";
import type { Database } from "../../storage/database.ts";
import { createConnectionCheck } from "./connection_check.ts";
import { createConnectionManager } from "./connection_manager.ts";
import { createRemoteAuthorization } from "./remote_authorization.ts";

export interface Connection extends ConnectionSpec {
  /** The names of the plugins and MCP servers that are granted it. */
  plugins: string[];
}

interface ConnectionsOptions {
  config: GatewayConfig;
  db: Database;
  credentials: CredentialsApi;
  log: Log;
  clock: Clock;
  /** Called after a change of the credential `id`. The request that made it waits for the result. */
  onChange(id: CredentialId, isSaved: boolean): Promise<unknown>;
}

export type Connections = ReturnType<typeof createConnections>;

export function createConnections({ config, db, credentials, log, clock, onChange }: ConnectionsOptions) {
  let connectionsByName = new Map<string, Connection>();
  let baseUrl = config.server.publicUrl ?? "";
  const findConnection = (name: string) => connectionsByName.get(name);
  const describeWhere = ({ name }: ConnectionSpec) =>
    config.terminal
      ? `with "bulkhead connections set ${name}".`
      : `at ${baseUrl}${CONNECTIONS_PAGE_PATH}?connect=${name}`;
  const check = createConnectionCheck({ credentials, clock, findConnection, describeWhere });

  async function reportWrongKey(): Promise<void> {
    // The launcher logs a failure of the egress process.
    const error = await credentials.getKeyError().catch(() => null);
    if (error) log.error("stored credentials are unusable", { error });
  }

  return {
    ...createConnectionManager({
      db,
      log,
      credentials,
      onChange(id, isSaved) {
        check.clearCache();
        return onChange(id, isSaved);
      },
    }),
    remoteAuthorization: createRemoteAuthorization({ db, credentials, check, findConnection }),
    checkConnections: check.checkConnections,
    findConnection,
    listConnections: () => [...connectionsByName.values()],
    /** For the URL in an error, which is known only once the server listens. */
    setBaseUrl: (url: string) => void (baseUrl = url),

    /** Runs `loadPlugins` with the connections of `deployment`, and restores the previous ones if it rejects. */
    async applyDeployment<Result>(
      deployment: Deployment,
      loadPlugins: () => Promise<Result>,
    ): Promise<Result> {
      const previous = connectionsByName;
      connectionsByName = new Map(deployment.connections.map((spec) => {
        const granted = deployment.plugins.filter(({ permissions }) =>
          permissions.connections.includes(spec.name)
        );
        return [spec.name, { ...spec, plugins: granted.map(({ name }) => name) }];
      }));
      if (deployment.connections.some(({ hasConfiguredValue }) => !hasConfiguredValue)) reportWrongKey();
      try {
        return await loadPlugins();
      } catch (error) {
        connectionsByName = previous;
        throw error;
      } finally {
        check.clearCache();
      }
    },
  };
}
