import type { CredentialStoreApi } from "../../protocol/ipc/credentials.ts";
import type { Database } from "../database.ts";
import { readCredential, updateCredential } from "./credentials.ts";
import { adoptKey, readActiveKeyId } from "./key.ts";
import { markForReconnect, setRefreshLease } from "./refresh_lease.ts";

/** All the access to the database that the holder of the secret key has. */
export function createCredentialStore(db: Database): CredentialStoreApi {
  return {
    readActiveKeyId: async () => await readActiveKeyId(db) ?? null,
    adoptKey: (keyId, previousKeyId) => adoptKey(db, keyId, previousKeyId ?? undefined),
    readCredential: async (id, includeDisabled) => await readCredential(db, id, includeDisabled) ?? null,
    updateCredential: (previous, next) => updateCredential(db, previous, next),
    setRefreshLease: (credential, leaseId, durationMs) =>
      setRefreshLease(db, credential, leaseId, durationMs),
    markForReconnect: (credential) => markForReconnect(db, credential),
  };
}
