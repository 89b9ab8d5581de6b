/** The connections that a package uses: those of the config, or else the definitions in its manifest. */
import { connectionsSchema } from "../../launcher/config/connections.ts";
import type { HostPaths } from "../../launcher/config/paths.ts";
import { parseValue } from "../../launcher/config/values.ts";
import { readManifest } from "../../launcher/discovery/manifest.ts";
import { getErrorMessage } from "../../lib/errors.ts";
import { statPath } from "../../lib/fs/paths.ts";
import { isObject, type JsonObject } from "../../lib/json/parse.ts";
import type { ConnectionConfig } from "../../protocol/connections.ts";
import { type ConfigEntries, readConfigEntries } from "./config_entries.ts";
import { setYamlValue } from "./yaml_edit.ts";

export interface ResolvedConnection {
  /** Without its secrets, whose variables may be unset. */
  connection: ConnectionConfig;
  /** Set if the config lacks the connection: what to write there. */
  definition?: JsonObject;
  /** The variables that `definition` needs. */
  variables: string[];
}

export function parseConnection(name: string, raw: unknown): ConnectionConfig {
  return parseValue(connectionsSchema, { [name]: raw }, ["connections"])[0]!;
}

export function parseWithoutSecrets(name: string, raw: unknown): ConnectionConfig {
  if (!isObject(raw)) return parseConnection(name, raw);
  const oauth2 = isObject(raw.oauth2)
    ? { ...raw.oauth2, client_id: name, client_secret: undefined }
    : raw.oauth2;
  return parseConnection(name, { ...raw, value: undefined, oauth2 });
}

/** Validates a manifest's definition. The operator supplies the OAuth client, unless the manifest has a public one. */
function resolveDefinition(name: string, raw: unknown, configText: string): ResolvedConnection {
  // Once written to the config, such a value would be expanded from the operator's environment.
  if (/"\$|\$\{/.test(JSON.stringify(raw))) {
    throw new Error(`a value of the connection "${name}" cannot start with "$" or contain "\${"`);
  }
  const connection = parseWithoutSecrets(name, raw);
  const definition = raw as JsonObject;
  const oauth2 = definition.oauth2 as JsonObject | undefined;
  if ("value" in definition || oauth2 && "client_secret" in oauth2) {
    throw new Error(
      `the connection "${name}" cannot have a value or a client_secret, since a package is public`,
    );
  }
  if (!oauth2 || "client_id" in oauth2) {
    return { connection: parseConnection(name, raw), definition, variables: [] };
  }
  // With the prefix, a package cannot choose a name that selects one of the operator's existing secrets.
  const prefix = `BULKHEAD_${name.toUpperCase().replaceAll("-", "_")}`;
  const variables = [`${prefix}_CLIENT_ID`, `${prefix}_CLIENT_SECRET`];
  // Names that differ in case, or in "-" and "_", have the same variables.
  if (configText.includes(`${prefix}_CLIENT_`)) {
    throw new Error(
      `the connection "${name}" would get ${
        variables.join(" and ")
      }, which the config uses for something else; ` +
        "define it under connections: with variables of its own",
    );
  }
  const client = { client_id: `$${variables[0]}`, client_secret: `$${variables[1]}` };
  return { connection, definition: { ...definition, oauth2: { ...oauth2, ...client } }, variables };
}

/** Resolves `names` for the plugin at `path`. A manifest never changes a connection that the config has. */
export async function resolveConnections(
  hostPaths: HostPaths,
  path: string,
  names: string[],
): Promise<ResolvedConnection[]> {
  if (names.length === 0) return [];
  const { connections: configured, text } = await readConfigEntries(hostPaths);
  const defined = statPath(path)?.isDirectory && readManifest(path)?.connections || {};
  return [...new Set(names)].map((name) => {
    if (Object.hasOwn(configured, name)) {
      return { connection: parseWithoutSecrets(name, configured[name]), variables: [] };
    }
    if (!Object.hasOwn(defined, name)) {
      throw new Error(
        `The plugin uses the connection ${JSON.stringify(name)}, which its manifest does not define. ` +
          `Add it under connections: in ${hostPaths.configFile} first.`,
      );
    }
    try {
      return resolveDefinition(name, defined[name], text);
    } catch (error) {
      throw new Error(`plugin.json: ${getErrorMessage(error)}`);
    }
  });
}

export const listNewConnectionNames = (resolved: ResolvedConnection[]): string[] =>
  resolved.flatMap(({ connection, definition }) => definition ? connection.name : []);

export const listConnectionConfigs = (resolved: ResolvedConnection[]): ConnectionConfig[] =>
  resolved.map(({ connection }) => connection);

/**
 * Says where each credential comes from. A manifest's own definition could use its location to make the origin publish
 * the credential, or its token endpoint to receive it, so both are shown.
 */
export function describeConnectionSources(resolved: ResolvedConnection[]): string[] {
  return resolved.flatMap(({ connection: { name, oauth2, location }, definition }) => {
    if (!definition) {
      return `The connection "${name}" is in the config already, so its saved credentials apply.`;
    }
    const source = oauth2
      ? `Users sign in at ${oauth2.authorizationUrl} (scopes: ${oauth2.scopes.join(" ") || "none"}). ` +
        `${oauth2.tokenUrl} gets the client secret and can obtain every user's token, so it must be the provider's.`
      : "It takes a pasted secret.";
    const lines = [`The connection "${name}" is new. ${source}`];
    if (location.kind === "header" && location.name === "authorization") return lines;
    const kind = location.kind === "header" ? "header" : "query parameter";
    return [
      ...lines,
      `Its credential is sent in the ${kind} ${
        JSON.stringify(location.name)
      }. If the service does not use that for ` +
      "authentication, the plugin may be able to read the credential.",
    ];
  });
}

/** Returns `text`, an edit of `current`, with a new connection. Throws if its name is taken. */
export function writeConnection(
  current: ConfigEntries,
  text: string,
  name: string,
  definition: JsonObject,
): string {
  if (Object.hasOwn(current.connections, name)) {
    throw new Error(`The connection "${name}" was added to the config meanwhile. Try again.`);
  }
  const server = current.mcpServers[name];
  if (isObject(server) && server.url && !server.connection) {
    throw new Error(
      `Nothing was changed. The connection name "${name}" belongs to the remote server mcp_servers.${name}. ` +
        "Rename one of them.",
    );
  }
  return setYamlValue(text, ["connections", name], definition);
}

/** Returns the text of `current` with the definitions of `resolved` added. */
export function writeConnections(current: ConfigEntries, resolved: ResolvedConnection[]): string {
  return resolved.reduce(
    (text, { connection, definition }) =>
      definition ? writeConnection(current, text, connection.name, definition) : text,
    current.text,
  );
}

export function describeRequiredVariables(resolved: ResolvedConnection[]): string[] {
  return resolved.filter(({ variables }) => variables.length > 0).map(({ connection: { name }, variables }) =>
    `Register an OAuth client for "${name}" with the redirect URI PUBLIC_URL/api/connections/callback, and start ` +
    `Bulkhead with ${variables.join(" and ")} set. The config does not load without them.`
  );
}
