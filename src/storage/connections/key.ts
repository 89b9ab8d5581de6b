/** The id of the secret key that encrypts new values. Every write of a ciphertext is guarded by it. */
import type { Database, Statement } from "../database.ts";

export async function readActiveKeyId(db: Database): Promise<string | undefined> {
  return (await db.readOne<{ key_id: string }>("SELECT key_id FROM connection_key WHERE id = 1", []))?.key_id;
}

/** A guard that fails unless `keyId` is active, and otherwise blocks a rotation until the transaction ends. */
export function lockActiveKey(keyId: string): Statement {
  return {
    sql: "UPDATE connection_key SET key_id = key_id WHERE id = 1 AND key_id = $1 RETURNING id",
    params: [keyId],
    guard: true,
  };
}

/** A guard that makes `keyId` active, and fails if a key other than `previousKeyId` is. */
function buildKeyChange(keyId: string, previousKeyId: string | undefined): Statement {
  return {
    sql: `INSERT INTO connection_key (id, key_id) VALUES (1, $1)
      ON CONFLICT (id) DO UPDATE SET key_id = $1 WHERE connection_key.key_id IN ($1, $2) RETURNING id`,
    params: [keyId, previousKeyId ?? keyId],
    guard: true,
  };
}

/** Replaces `previousKeyId` with `keyId`, only while no credential is stored. */
export async function adoptKey(db: Database, keyId: string, previousKeyId?: string): Promise<boolean> {
  const result = await db.write([buildKeyChange(keyId, previousKeyId), {
    sql: "SELECT 1 AS found WHERE NOT EXISTS (SELECT 1 FROM connection_credentials WHERE key_id <> $1)",
    params: [keyId],
    guard: true,
  }]);
  return result.ok;
}

/**
 * Replaces `previousKeyId` with `keyId`, in one transaction with `statements`. From then on, no value encrypted with
 * another key can be written.
 */
export async function activateKey(
  db: Database,
  keyId: string,
  previousKeyId: string,
  statements: Statement[],
): Promise<void> {
  await db.write([buildKeyChange(keyId, previousKeyId), ...statements]);
}

/** Makes `keyId` active and deletes what other keys have encrypted, in one transaction with `statements`. */
export async function resetKey(db: Database, keyId: string, statements: Statement[]): Promise<void> {
  await db.write([
    { sql: "UPDATE connection_key SET key_id = $1", params: [keyId] },
    { sql: "DELETE FROM connection_credentials WHERE key_id <> $1", params: [keyId] },
    ...statements,
  ]);
}
