/** The `connections:` section of the config, after the launcher has checked it. */
import type { McpAuthorizationConfig } from "./mcp_authorization.ts";

export interface OAuth2Config {
  authorizationUrl: string;
  tokenUrl: string;
  clientId: string;
  clientSecret?: string;
  /** Where `clientSecret` is sent: in the request's body, or with Basic authentication. */
  clientAuth: "post" | "basic";
  scopes: string[];
}

/** The one part of a request in which the placeholder is replaced. A header's name is in lower case. */
export interface CredentialLocation {
  kind: "header" | "query";
  name: string;
}

/** A connection without its secrets: what the gateway is told. */
export interface ConnectionSpec {
  name: string;
  title: string;
  /** In the form of `URL.origin`. */
  origins: string[];
  scope: "per_user" | "shared";
  location: CredentialLocation;
  type: "secret" | "oauth2";
  /** The config has the credential, so none is stored. */
  hasConfiguredValue: boolean;
  /** It comes from a remote MCP server's entry, not from `connections:`. */
  isImplicit?: boolean;
}

/** Only the launcher and the egress process have this form. */
export interface ConnectionConfig extends ConnectionSpec {
  oauth2?: OAuth2Config;
  /** In place of `oauth2`, where a remote MCP server names its own provider. */
  mcpAuthorization?: McpAuthorizationConfig;
  /** The credential of a shared connection, if the config has it. */
  value?: string;
}

export function toConnectionSpec(connection: ConnectionConfig): ConnectionSpec {
  const { name, title, origins, scope, location, type, hasConfiguredValue, isImplicit } = connection;
  return { name, title, origins, scope, location, type, hasConfiguredValue, isImplicit };
}

/**
 * What a sandbox sends in place of the credential. It is no secret and names no user: the egress socket decides
 * whose credential replaces it. No encoding of URLs or JSON changes it, and it has no ".", by which SDKs recognize a
 * JWT. The length keeps one placeholder from being the start of another.
 */
export function getPlaceholder(connectionName: string): string {
  return `bulkhead_placeholder_${connectionName.length}_${connectionName}`;
}

/**
 * On a CONNECT request to an egress socket, `http` or `https`. The requests that follow on that connection are in plain
 * text, and the proxy sends them with that scheme.
 */
export const SCHEME_HEADER = "bulkhead-scheme";
