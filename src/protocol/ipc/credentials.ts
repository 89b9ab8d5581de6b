/**
 * The RPC about credentials between the gateway, which has the database, and the egress process, which has the key.
 * No method returns a credential to the gateway.
 */
import type { CredentialId, EncryptedCredential, EncryptedValue, StoredCredential } from "../credentials.ts";
import type { ConnectionState } from "../http/connections.ts";
import type { AuthorizationChallenge } from "../mcp_authorization.ts";

/** `outage`: the token has expired, and the provider or the database did not let it be refreshed. */
export type CredentialStatus = ConnectionState | "outage";

export interface CredentialFailure {
  /** `denied`: the user or the provider declined. `provider`: any other failure of an OAuth request. */
  kind: "wrong_key" | "denied" | "provider";
  /** For the log. It has no secret. */
  message: string;
}

export type CredentialResult<Value> = { ok: true; value: Value } | { ok: false; failure: CredentialFailure };

export interface AuthorizationRequest {
  redirectUri: string;
  /** The URL of Bulkhead's client id metadata document, if it is served over https. */
  clientMetadataUrl?: string;
  challenge?: AuthorizationChallenge;
}

export interface StartedAuthorization {
  url: string;
  state: string;
  secrets: EncryptedValue;
}

/** What the egress process serves. It takes a connection's origins from the launcher, never from an argument. */
export interface CredentialsApi {
  /** Resolves to why the key cannot decrypt the stored credentials, or to `null` if it can. */
  getKeyError(): Promise<string | null>;
  /** Refreshes the credential first if that is due. */
  getCredentialStatus(id: CredentialId): Promise<CredentialStatus>;
  /**
   * Reports a 401 for a request made at `sentAt`, in Unix milliseconds, and refreshes the token unless `isRepeated`.
   * Resolves to `connected` only if there is a newer token to try.
   */
  rejectCredential(id: CredentialId, sentAt: number, isRepeated: boolean): Promise<CredentialStatus>;
  /** Call it after a write, so that the change applies at once on this replica. */
  clearCredentialCache(): Promise<void>;
  encryptSecret(id: CredentialId, value: string): Promise<CredentialResult<EncryptedCredential>>;
  /** Encrypts `credential` again, for those of `origins` that the connection has as well. */
  addOrigins(credential: StoredCredential, origins: string[]): Promise<CredentialResult<EncryptedCredential>>;
  startAuthorization(
    id: CredentialId,
    request: AuthorizationRequest,
  ): Promise<CredentialResult<StartedAuthorization>>;
  /** `query` is that of the provider's callback. */
  completeAuthorization(
    id: CredentialId,
    secrets: EncryptedValue,
    query: string,
  ): Promise<CredentialResult<EncryptedCredential>>;
}

/** What the gateway serves: the functions of `storage/connections/`, with `null` for an absent value. */
export interface CredentialStoreApi {
  readActiveKeyId(): Promise<string | null>;
  adoptKey(keyId: string, previousKeyId: string | null): Promise<boolean>;
  readCredential(id: CredentialId, includeDisabled: boolean): Promise<StoredCredential | null>;
  updateCredential(previous: StoredCredential, next: EncryptedCredential): Promise<boolean>;
  setRefreshLease(credential: StoredCredential, leaseId: string, durationMs: number): Promise<boolean>;
  markForReconnect(credential: StoredCredential): Promise<void>;
}
