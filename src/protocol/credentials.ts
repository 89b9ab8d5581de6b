/** Stored credentials, as the gateway and the database see them: encrypted. */
import type { ConnectionSpec } from "./connections.ts";
import type { ConnectionState } from "./http/connections.ts";

/** The `owner` of a shared connection's credential. */
export const SHARED_OWNER = "";

export interface CredentialId {
  connection: string;
  /** A user's id, or `SHARED_OWNER`. */
  owner: string;
}

export interface EncryptedValue {
  /** Identifies the secret key, and reveals nothing of it. */
  keyId: string;
  ciphertext: string;
}

export interface EncryptedCredential extends EncryptedValue {
  /** Changes when the secret or the tokens do. A key rotation or a consent keeps it. */
  revision: string;
  /** The origins that its owner agreed to. This copy is for display: the one in `ciphertext` is enforced. */
  origins: string[];
}

export interface StoredCredential extends CredentialId, EncryptedCredential {
  needsReconnect: boolean;
  /** Scopes that a remote MCP server has demanded, and the token lacks. */
  requiredScopes: string[];
  /** In Unix milliseconds. */
  updatedAt: number;
}

export function getCredentialId(
  { name, scope }: { name: string; scope: "per_user" | "shared" },
  userId: string,
): CredentialId {
  return { connection: name, owner: scope === "shared" ? SHARED_OWNER : userId };
}

/** What its owner is shown. With `requiredScopes`, calls that need none of them still run. */
export function getConnectionState(
  credential: StoredCredential | undefined,
  connection: Pick<ConnectionSpec, "origins" | "isImplicit">,
  isKeyValid: boolean,
): ConnectionState {
  if (!credential) return "missing";
  if (!isKeyValid) return "unreadable";
  if (credential.needsReconnect || credential.requiredScopes.length > 0) return "reconnect";
  return compareOrigins(credential.origins, connection);
}

/** A remote MCP server's token is for that server alone, so no consent sends it to another origin. */
export function compareOrigins(
  agreedOrigins: string[],
  { origins, isImplicit }: Pick<ConnectionSpec, "origins" | "isImplicit">,
): "connected" | "consent" | "reconnect" {
  if (origins.some((origin) => agreedOrigins.includes(origin))) return "connected";
  return isImplicit ? "reconnect" : "consent";
}
