/** Encrypted credentials for outside services. Nothing here can decrypt one. */
import {
  type CredentialId,
  type EncryptedCredential,
  SHARED_OWNER,
  type StoredCredential,
} from "../../protocol/credentials.ts";
import { lockUser } from "../accounts/user_lock.ts";
import type { Database, Statement } from "../database.ts";
import { lockActiveKey } from "./key.ts";

interface CredentialRow {
  owner: string;
  connection: string;
  key_id: string;
  ciphertext: string;
  revision: string;
  origins: string;
  needs_reconnect: number;
  required_scopes: string;
  updated_at: number;
}

const OWNER_IS_ENABLED = "NOT EXISTS (SELECT 1 FROM users WHERE users.id = user_id AND users.disabled = 1)";

function toStoredCredential(row: CredentialRow): StoredCredential {
  return {
    owner: row.owner,
    connection: row.connection,
    keyId: row.key_id,
    ciphertext: row.ciphertext,
    revision: row.revision,
    origins: JSON.parse(row.origins),
    needsReconnect: row.needs_reconnect === 1,
    requiredScopes: JSON.parse(row.required_scopes),
    updatedAt: row.updated_at,
  };
}

/** A disabled user's credential counts as absent, unless `includeDisabled` is set. */
export async function readCredential(
  db: Database,
  { owner, connection }: CredentialId,
  includeDisabled = false,
): Promise<StoredCredential | undefined> {
  const row = await db.readOne<CredentialRow>(
    `SELECT * FROM connection_credentials
      WHERE owner = $1 AND connection = $2 AND ${includeDisabled ? "TRUE" : OWNER_IS_ENABLED}`,
    [owner, connection],
  );
  return row && toStoredCredential(row);
}

/** The credentials of `userId` and the shared ones or, without `userId`, all. */
export async function listCredentials(db: Database, userId?: string): Promise<StoredCredential[]> {
  const rows = await db.read<CredentialRow>(
    `SELECT * FROM connection_credentials WHERE ${userId === undefined ? "TRUE" : "owner IN ($1, $2)"}
      ORDER BY connection, owner`,
    userId === undefined ? [] : [userId, SHARED_OWNER],
  );
  return rows.map(toStoredCredential);
}

/** The ids of the enabled users who have a credential for each of `connections`, and need not reconnect any. */
export async function listConnectedUsers(db: Database, connections: string[]): Promise<string[]> {
  const names = [...new Set(connections)];
  if (names.length === 0) return [];
  const rows = await db.read<{ owner: string }>(
    `SELECT owner FROM connection_credentials
      WHERE connection IN (${names.map((_, index) => `$${index + 2}`)})
        AND user_id IS NOT NULL AND needs_reconnect = 0 AND ${OWNER_IS_ENABLED}
      GROUP BY owner HAVING COUNT(*) = $1 ORDER BY owner`,
    [names.length, ...names],
  );
  return rows.map(({ owner }) => owner);
}

/**
 * Creates or replaces a credential, in one transaction with `statements`. Resolves to false if its key is no longer
 * active or its owner has been removed.
 */
export async function saveCredential(
  db: Database,
  { owner, connection }: CredentialId,
  { keyId, ciphertext, revision, origins }: EncryptedCredential,
  statements: Statement[] = [],
): Promise<boolean> {
  const userId = owner === SHARED_OWNER ? null : owner;
  const result = await db.write([lockActiveKey(keyId), ...userId === null ? [] : [lockUser(userId)], {
    sql:
      `INSERT INTO connection_credentials (owner, connection, user_id, key_id, ciphertext, revision, origins,
        needs_reconnect, lease_expires_at, updated_at)
      VALUES ($1, $2, $3, $4, $5, $6, $7, 0, 0, $8)
      ON CONFLICT (owner, connection) DO UPDATE SET key_id = $4, ciphertext = $5, revision = $6, origins = $7,
        needs_reconnect = 0, required_scopes = '[]', lease_id = NULL, lease_expires_at = 0, updated_at = $8`,
    params: [owner, connection, userId, keyId, ciphertext, revision, JSON.stringify(origins), Date.now()],
  }, ...statements]);
  return result.ok;
}

/**
 * Replaces `previous`, in one transaction with `statements`. Resolves to false if it has changed since it was read,
 * or the new key is no longer active. A new `revision` clears `needsReconnect` and ends the refresh lease.
 */
export async function updateCredential(
  db: Database,
  previous: StoredCredential,
  { keyId, ciphertext, revision, origins }: EncryptedCredential,
  statements: Statement[] = [],
): Promise<boolean> {
  const reset = revision === previous.revision ? "" : ", needs_reconnect = 0, lease_expires_at = 0";
  const { owner, connection } = previous;
  const result = await db.write([lockActiveKey(keyId), {
    sql: `UPDATE connection_credentials SET key_id = $4, ciphertext = $5, revision = $6, origins = $7${reset}
      WHERE owner = $1 AND connection = $2 AND ciphertext = $3 RETURNING owner`,
    params: [owner, connection, previous.ciphertext, keyId, ciphertext, revision, JSON.stringify(origins)],
    guard: true,
  }, ...statements]);
  return result.ok;
}

export async function setRequiredScopes(
  db: Database,
  { owner, connection }: CredentialId,
  scopes: string[],
): Promise<void> {
  await db.write([{
    sql: "UPDATE connection_credentials SET required_scopes = $3 WHERE owner = $1 AND connection = $2",
    params: [owner, connection, JSON.stringify(scopes)],
  }]);
}

/** Commits `statements` too, and resolves to true, only if the credential exists. */
export async function removeCredential(
  db: Database,
  { owner, connection }: CredentialId,
  statements: Statement[] = [],
): Promise<boolean> {
  const result = await db.write([{
    sql: "DELETE FROM connection_credentials WHERE owner = $1 AND connection = $2 RETURNING owner",
    params: [owner, connection],
    guard: true,
  }, ...statements]);
  return result.ok;
}

export async function hasCredentials(db: Database, connection: string): Promise<boolean> {
  const sql = "SELECT 1 FROM connection_credentials WHERE connection = $1 LIMIT 1";
  return await db.readOne(sql, [connection]) !== undefined;
}

/**
 * Deletes every owner's credential for `connection` and its pending authorizations, in one transaction with
 * `statements`. Resolves to the credential count.
 */
export async function purgeConnection(
  db: Database,
  connection: string,
  statements: Statement[] = [],
): Promise<number> {
  const params = [connection];
  const result = await db.write([
    { sql: "DELETE FROM connection_flows WHERE connection = $1", params },
    { sql: "DELETE FROM connection_credentials WHERE connection = $1 RETURNING owner", params },
    ...statements,
  ]);
  return result.ok ? result.rows[1]!.length : 0;
}
