/** What the audit says of `connections:`. It has no credential and no client secret. */
import type { ConnectionConfig } from "../../protocol/connections.ts";
import type { AuditedPlugin } from "./audited_plugins.ts";

export function describeConnectionConfig(connection: ConnectionConfig, plugins: AuditedPlugin[]) {
  const { name, scope, type, origins, location, oauth2, hasConfiguredValue } = connection;
  return {
    name,
    scope,
    type,
    origins,
    location: `${location.kind} ${location.name}`,
    configured_value: hasConfiguredValue,
    authorization_url: oauth2?.authorizationUrl ?? null,
    token_url: oauth2?.tokenUrl ?? null,
    oauth_scopes: oauth2?.scopes ?? [],
    plugins: plugins.filter(({ spec }) => spec.permissions.connections.includes(name)).map(({ spec }) =>
      spec.name
    ),
  };
}

/** For `--check`: a new value of any of these sends the credential elsewhere, or lets it do more. */
export function listConnectionGrants(
  { scope, origins, location, oauth2, mcpAuthorization }: ConnectionConfig,
) {
  return {
    origins,
    shared: scope === "shared",
    [location.kind]: location.name,
    authorizationUrl: oauth2?.authorizationUrl,
    tokenUrl: oauth2?.tokenUrl,
    oauthScopes: (oauth2 ?? mcpAuthorization)?.scopes,
  };
}
