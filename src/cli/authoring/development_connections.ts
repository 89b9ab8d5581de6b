import type { Config } from "../../launcher/config/load_config.ts";
import type { PluginConfig } from "../../launcher/config/plugin_config.ts";
import type { ConnectionConfig } from "../../protocol/connections.ts";
import { parseConnection, resolveConnections } from "../packages/requested_connections.ts";

/**
 * The connections of a `dev` server: the config's, with their secrets, or else the manifest's. One whose OAuth client
 * is not in the environment takes a pasted token.
 */
export async function listDevelopmentConnections(
  { hostPaths, connections: configured }: Config,
  { path, permissions }: PluginConfig,
): Promise<ConnectionConfig[]> {
  const resolved = await resolveConnections(hostPaths, path, permissions.connections);
  return resolved.map(({ connection: { name }, definition, variables }) => {
    if (!definition) return configured.find((connection) => connection.name === name)!;
    const hasClient = variables.every((variable) => Deno.env.get(variable));
    return parseConnection(name, hasClient ? definition : { ...definition, oauth2: undefined });
  });
}
