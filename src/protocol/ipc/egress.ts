/** The messages of the egress process. Its only RPC peer is the launcher, which relays those of the gateway. */
import type { LogFormat } from "../../lib/log/log.ts";
import type { Address } from "../addresses.ts";
import type { ConnectionConfig } from "../connections.ts";
import type { SecretKeySource } from "../secret_key.ts";
import type { CredentialsApi, CredentialStoreApi } from "./credentials.ts";

/** Where the gateway sends its requests to remote MCP servers. No sandbox has `secret`. */
export interface GatewaySocket {
  path: string;
  secret: string;
}

export interface EgressConfig {
  gatewaySocket: GatewaySocket;
  /** One for each remote MCP server, with no user. */
  remoteGrants: EgressGrant[];
  connections: ConnectionConfig[];
  secretKey: SecretKeySource;
  logFormat: LogFormat;
}

/** Who is behind an egress socket, and what it may reach. Nothing that is sent over the socket changes this. */
export interface EgressGrant {
  plugin: string;
  /** Absent for a process that serves no single user, which gets only shared connections. */
  userId?: string;
  connections: string[];
  /** The `net` grants. Those hosts get no credential. */
  net: Address[];
  /** For a `command` server: terminates TLS for its connections' origins. */
  certificate?: SandboxCertificates["server"];
}

/** In PEM. Only one sandbox trusts `authority`. */
export interface SandboxCertificates {
  authority: string;
  server: { cert: string; key: string };
}

/** What the launcher asks of the egress process. */
export interface EgressControlApi {
  /** The first call, and again at each reload. */
  applyConfig(config: EgressConfig): Promise<void>;
  /** Resolves once the proxy listens on the Unix socket `path`. */
  openSocket(path: string, grant: EgressGrant): Promise<void>;
  /** Also aborts the requests on that socket. */
  closeSocket(path: string): Promise<void>;
  issueCertificates(hostnames: string[]): Promise<SandboxCertificates>;
  /** Calls a method of `EgressApi`. */
  handleGatewayRequest(method: string, args: unknown[]): Promise<unknown>;
}

/** What the egress process asks of the launcher. */
export interface EgressLauncherApi {
  /** Calls a method of `EgressGatewayApi`. */
  callGateway(method: string, args: unknown[]): Promise<unknown>;
}

export interface PublicDocument {
  status: number;
  text: string;
  contentType: string | null;
  cacheControl: string | null;
}

/** What the gateway may ask of the egress process. The first call starts the process if it is not running. */
export interface EgressApi extends CredentialsApi {
  /** Resolves once the socket accepts requests, if the config has a remote server. */
  getGatewaySocket(): Promise<GatewaySocket>;
  /**
   * Gets an https URL that came from a remote party, and follows no redirect. Rejects if its host has an address that
   * is not public, if the body exceeds `maxBytes`, or after 10 s.
   */
  fetchPublicDocument(url: string, maxBytes: number): Promise<PublicDocument>;
}

/** What the egress process may ask of the gateway. */
export interface EgressGatewayApi extends CredentialStoreApi {
  /** Whether `plugin` runs for a user who may not use it, as middleware does. Any other plugin's process is stopped. */
  isMiddlewareOnly(plugin: string, userId: string): Promise<boolean>;
}
