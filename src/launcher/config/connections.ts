/** The `connections:` section, and the `permissions.connections` grants that refer to it. */
import * as z from "zod";
import { isSecureUrl } from "../../lib/loopback.ts";
import { findClosestName } from "../../lib/text/suggest.ts";
import type { ConnectionConfig } from "../../protocol/connections.ts";
import { getCredentialError } from "../../protocol/http/connections.ts";
import type { PluginConfig } from "./plugin_config.ts";
import { baseUrlSchema, originSchema, parseHttpUrl } from "./sections.ts";
import * as v from "./values.ts";

/** A name is part of a URL path and of the placeholder. */
export const isConnectionName = (name: string): boolean => /^[A-Za-z\d][\w-]{0,63}$/.test(name);

/** The proxy sets or removes these itself. */
export const RESERVED_HEADER =
  /^(host|connection|keep-alive|te|trailer|transfer-encoding|upgrade|expect|accept-encoding|(content|proxy)-.*)$/;
const UNENCRYPTED_URL = "must use https; http is accepted only for localhost and loopback addresses";

const isSecureUrlText = (text: string) => isSecureUrl(new URL(text));

/** Has no trailing slash. */
export const issuerSchema = baseUrlSchema.refine(isSecureUrlText, UNENCRYPTED_URL);

const endpointSchema = v.createParsedSchema(
  "an https:// URL with no credentials or fragment",
  (text) => parseHttpUrl(text)?.href,
).refine(isSecureUrlText, UNENCRYPTED_URL);

const valueSchema = v.secretSchema.transform((text, context) => {
  const error = getCredentialError(text.trim());
  return error ? v.addIssue(context, `is invalid. ${error}`) : text.trim();
});

const connectionSchema = v.createSectionSchema({
  title: v.textSchema.optional(),
  origins: v.createListSchema(originSchema.refine(isSecureUrlText, UNENCRYPTED_URL))
    .refine(
      (origins) => origins.length > 0,
      "must list at least one origin, such as https://api.example.com",
    ),
  scope: v.createEnumSchema("per_user", "shared").default("per_user"),
  header: v.createParsedSchema(
    "the name of a header that can hold a credential, such as Authorization or X-Api-Key",
    (text) => /^[\w-]+$/.test(text) && !RESERVED_HEADER.test(text.toLowerCase()) && text.toLowerCase(),
  ).optional(),
  query: v.textSchema.optional(),
  oauth2: v.createSectionSchema({
    authorizationUrl: endpointSchema,
    tokenUrl: endpointSchema,
    // Public by design, although some providers call it a key.
    clientId: v.interpolatedSchema.transform(({ value }) => value),
    clientSecret: v.secretSchema.optional(),
    clientAuth: v.createEnumSchema("post", "basic").default("post"),
    scopes: v.createListSchema(v.textSchema),
  }).optional(),
  value: valueSchema.optional(),
}).refine(({ header, query }) => !header || !query, {
  path: ["query"],
  error: "cannot be combined with header; keep the one that the service expects",
}).refine(({ value, oauth2 }) => !value || !oauth2, {
  path: ["value"],
  error: "cannot be combined with oauth2; keep one of them",
}).refine(({ value, scope }) => !value || scope === "shared", {
  path: ["value"],
  error: "would be every user's credential; add scope: shared, or remove it so that each user connects",
});

export const connectionsSchema = v.mappingSchema.transform((connectionsByName, context): unknown => {
  const invalidName = Object.keys(connectionsByName).find((name) => !isConnectionName(name));
  if (invalidName === undefined) return connectionsByName;
  const message =
    `is not a valid name; use up to 64 ASCII letters, digits, "_" or "-", from a letter or digit`;
  return v.addIssue(context, message, [invalidName]);
}).pipe(z.record(z.string(), z.preprocess((raw) => raw ?? {}, connectionSchema))).transform((connections) =>
  Object.entries(connections).map(([name, { header, query, ...fields }]): ConnectionConfig => ({
    ...fields,
    name,
    title: fields.title ?? name,
    origins: [...new Set(fields.origins)],
    location: query ? { kind: "query", name: query } : { kind: "header", name: header ?? "authorization" },
    type: fields.oauth2 ? "oauth2" : "secret",
    hasConfiguredValue: fields.value !== undefined,
  }))
);

/** The values of `connections` that no sandbox may be given. */
export function listConnectionSecrets(connections: ConnectionConfig[]): string[] {
  return connections.flatMap(({ value, oauth2, mcpAuthorization }) =>
    [value ?? [], (oauth2 ?? mcpAuthorization)?.clientSecret ?? []].flat()
  );
}

/** Those of `connections:`, and then the implicit ones of remote MCP servers. */
export function listAllConnections(
  config: { connections: ConnectionConfig[]; plugins: PluginConfig[] },
): ConnectionConfig[] {
  return [
    ...config.connections,
    ...config.plugins.flatMap(({ implicitConnections = [] }) => implicitConnections),
  ];
}

/** Throws if the remote server `entry` has the name of a declared connection, or one that it could not use. */
function checkRemoteConnection(
  { name, mcpServer, implicitConnections }: PluginConfig,
  connections: ConnectionConfig[],
  keyPath: v.KeyPath,
): void {
  if (mcpServer?.kind !== "url") return;
  const declared = connections.find((connection) => connection.name === mcpServer.connection);
  if (!declared) return;
  if (implicitConnections?.some((connection) => connection.name === name)) {
    throw new v.ConfigError(
      keyPath,
      `the server "${name}" has the name of a connection; add connection: ${name} to use that, or rename one of them`,
    );
  }
  const { origin } = new URL(mcpServer.url);
  if (declared.origins.includes(origin)) return;
  throw new v.ConfigError(
    [...keyPath, "connection"],
    `the server "${name}" is at ${origin}; add that to connections.${declared.name}.origins`,
  );
}

/**
 * Returns the entry at `keyPath` with the isolation that its connections require: only a process for each user can
 * be given that user's credential. Throws if it is granted a connection that is not in `connections`.
 */
export function bindConnections(
  entry: PluginConfig,
  connections: ConnectionConfig[],
  keyPath: v.KeyPath = [],
): PluginConfig {
  // A disabled entry may outlast its connection.
  if (!entry.enabled || entry.permissions.connections.length === 0) return entry;
  checkRemoteConnection(entry, connections, keyPath);
  const grantable = [...connections, ...entry.implicitConnections ?? []];
  const grantedConnections = entry.permissions.connections.map((name, index) => {
    const connection = grantable.find((candidate) => candidate.name === name);
    if (connection) return { name, scope: connection.scope, origins: connection.origins };
    const closestName = findClosestName(name, connections.map((candidate) => candidate.name));
    throw new v.ConfigError(
      [...keyPath, "permissions", "connections", index],
      `the connection "${name}" is granted, but is not defined; ` +
        (closestName ? `did you mean "${closestName}"?` : "add it under connections:"),
    );
  });
  const isPerUser = grantedConnections.some(({ scope }) => scope === "per_user");
  return { ...entry, grantedConnections, isolation: isPerUser ? "per_user" : entry.isolation };
}
