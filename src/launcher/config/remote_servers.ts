/** The credentials of a `url` server. Each becomes a connection, so that only the egress process has it. */
import type { ConnectionConfig } from "../../protocol/connections.ts";
import { getPlaceholder } from "../../protocol/connections.ts";
import { getCredentialError } from "../../protocol/http/connections.ts";
import type { EgressGrant } from "../../protocol/ipc/egress.ts";
import type { RemoteServer } from "../../protocol/mcp_server.ts";
import { getUrlAddress, parseAddress } from "../policy/addresses.ts";
import { isConnectionName, issuerSchema, RESERVED_HEADER } from "./connections.ts";
import { isSecretName } from "./interpolation.ts";
import type { PluginConfig } from "./plugin_config.ts";
import * as v from "./values.ts";

const SECRET_HEADER = /auth(?!ors?\b)|cookie|key|token(?!s\b)|secret|passw/i;
const SETTING_HEADER = /[-_](mode|type|method|scheme|provider|version)$/i;
const SETTING_VALUE = /^(true|false|on|off|yes|no|\d{1,3})$/i;
const TOKEN_SCHEME = /^(bearer|token|basic) +/i;

/** A setting such as `X-Auth-Type: basic` is no secret, and the proxy would replace its value in every response. */
export function isSecretHeader(name: string, value: string): boolean {
  return SECRET_HEADER.test(name) && !SETTING_HEADER.test(name) && !SETTING_VALUE.test(value.trim());
}

const oauth2Schema = v.createSectionSchema({
  issuer: issuerSchema.optional(),
  clientId: v.interpolatedSchema.transform(({ value }) => value).optional(),
  clientSecret: v.secretSchema.optional(),
  scopes: v.createListSchema(v.textSchema),
}).refine(({ clientId, clientSecret }) => clientId || !clientSecret, {
  path: ["client_secret"],
  error: "needs client_id",
}).refine(({ clientId, issuer }) => issuer || !clientId, {
  path: ["client_id"],
  error: "needs issuer, the URL of the authorization server at which the client is registered",
}).optional();

/** Replaces each secret in the headers of `server` with the placeholder of a connection that has it. */
function extractSecretHeaders(
  { name: serverName, secrets }: PluginConfig,
  server: RemoteServer,
  keyPath: v.KeyPath,
) {
  const secretValues = Object.entries(secrets).flatMap(([name, value]) =>
    value && isSecretName(name) ? value : []
  );
  const connections: ConnectionConfig[] = [];
  const headers = Object.entries(server.headers).map(([header, rawText]) => {
    const [headerPath, text] = [[...keyPath, "headers", header], rawText.trim()];
    if (RESERVED_HEADER.test(header.toLowerCase())) {
      v.throwConfigError(headerPath, "is set by Bulkhead; remove it");
    }
    if (getCredentialError(text)) {
      v.throwConfigError(headerPath, "must be one line of printable ASCII characters");
    }
    const isSecret = isSecretHeader(header, text) || secretValues.some((value) => text.includes(value));
    if (!isSecret || server.connection && text.includes(getPlaceholder(server.connection))) {
      return [header, text];
    }
    const name = `${serverName}.header${connections.length + 1}`;
    const scheme = TOKEN_SCHEME.exec(text)?.[0] ?? "";
    connections.push({
      name,
      title: name,
      origins: [new URL(server.url).origin],
      scope: "shared",
      location: { kind: "header", name: header.toLowerCase() },
      type: "secret",
      hasConfiguredValue: true,
      isImplicit: true,
      value: text.slice(scheme.length),
    });
    return [header, scheme + getPlaceholder(name)];
  });
  return { headers: Object.fromEntries(headers), connections };
}

/**
 * Returns `entry` with no secret outside `implicitConnections`. A server with no other credential gets a per-user
 * connection of its own name, which is used once the server asks for authorization.
 */
export function bindRemoteServer(entry: PluginConfig, rawOauth2: unknown, keyPath: v.KeyPath): PluginConfig {
  const { name, permissions, isolation } = entry;
  const server = entry.mcpServer as RemoteServer;
  const oauth2 = v.parseValue(oauth2Schema, rawOauth2, [...keyPath, "oauth2"]);
  const { headers, connections } = extractSecretHeaders(entry, server, keyPath);
  const canAuthorize = server.connection === undefined && isolation === "per_user" &&
    isConnectionName(name) &&
    !connections.some(({ location }) => location.name === "authorization");
  if (oauth2 && !canAuthorize) {
    v.throwConfigError(
      [...keyPath, "oauth2"],
      'cannot be combined with connection, an Authorization header, isolation: shared or a "." in the name',
    );
  }
  const secretValues = connections.map(({ value }) => value!);
  const isAuthorized = canAuthorize && (oauth2 !== undefined || connections.length === 0);
  if (isAuthorized) {
    connections.push({
      name,
      title: name,
      origins: [new URL(server.url).origin],
      scope: "per_user",
      location: { kind: "header", name: "authorization" },
      type: "oauth2",
      hasConfiguredValue: false,
      isImplicit: true,
      mcpAuthorization: {
        scopes: [],
        ...oauth2,
        serverUrl: server.url,
        allowedAddresses: permissions.net.flatMap((grant) => parseAddress(grant) ?? []),
      },
    });
  }
  const connection = isAuthorized ? name : server.connection;
  const isExtracted = (secret: string) =>
    secretValues.some((value) => value.includes(secret.trim()) || secret.includes(value));
  return {
    ...entry,
    mcpServer: { ...server, headers, connection },
    implicitConnections: connections,
    secrets: Object.fromEntries(Object.entries(entry.secrets).filter(([, secret]) => !isExtracted(secret))),
    permissions: {
      ...permissions,
      net: [...new Set([getUrlAddress(server.url), ...permissions.net])],
      connections: connection === undefined ? [] : [connection],
    },
  };
}

/** What the gateway may reach through the egress process, for each remote server. */
export function listRemoteGrants(plugins: PluginConfig[]): EgressGrant[] {
  return plugins.flatMap(({ name, mcpServer, permissions, implicitConnections = [] }) => {
    if (mcpServer?.kind !== "url") return [];
    const connections = new Set([...permissions.connections, ...implicitConnections.map(({ name }) => name)]);
    return {
      plugin: name,
      connections: [...connections],
      net: [parseAddress(getUrlAddress(mcpServer.url))!],
    };
  });
}
