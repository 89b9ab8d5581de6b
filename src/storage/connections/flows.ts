/** OAuth authorizations between the redirect to the provider and its callback, which any replica may receive. */
import type { EncryptedValue } from "../../protocol/credentials.ts";
import { hashSecret } from "../accounts/secrets.ts";
import { lockUser } from "../accounts/user_lock.ts";
import type { Database } from "../database.ts";

const FLOW_LIFETIME_MS = 10 * 60 * 1000;
const MAX_FLOWS_PER_USER = 100;

export interface AuthorizationFlow {
  connection: string;
  nextUrl: string;
  /** The PKCE verifier, without which the gateway cannot redeem the code that it receives. */
  secrets: EncryptedValue;
}

/** `loginId` is the id of the login, or of the API token, that started the flow. */
export interface FlowKey {
  state: string;
  loginId: string;
}

/** Also removes the user's oldest flows past `MAX_FLOWS_PER_USER`. Resolves to false if the user has been removed. */
export async function saveFlow(
  db: Database,
  userId: string,
  { state, loginId }: FlowKey,
  { connection, nextUrl, secrets: { keyId, ciphertext } }: AuthorizationFlow,
): Promise<boolean> {
  const expiresAt = Date.now() + FLOW_LIFETIME_MS;
  const result = await db.write([lockUser(userId), {
    sql: `DELETE FROM connection_flows WHERE user_id = $1 AND state_hash NOT IN (
      SELECT state_hash FROM connection_flows WHERE user_id = $1 AND expires_at > $2
      ORDER BY expires_at DESC LIMIT ${MAX_FLOWS_PER_USER - 1})`,
    params: [userId, Date.now()],
  }, {
    sql:
      `INSERT INTO connection_flows (state_hash, user_id, login_id, connection, next_url, key_id, ciphertext,
      expires_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
    params: [hashSecret(state), userId, loginId, connection, nextUrl, keyId, ciphertext, expiresAt],
  }]);
  return result.ok;
}

/** Removes and returns the flow, so that a callback works once. Another login's attempt leaves it in place. */
export async function takeFlow(
  db: Database,
  { state, loginId }: FlowKey,
): Promise<AuthorizationFlow | undefined> {
  const result = await db.write([{
    sql:
      "DELETE FROM connection_flows WHERE state_hash = $1 AND login_id = $2 AND expires_at > $3 RETURNING *",
    params: [hashSecret(state), loginId, Date.now()],
    guard: true,
  }]);
  if (!result.ok) return;
  const row = result.rows[0]![0] as Record<"connection" | "next_url" | "key_id" | "ciphertext", string>;
  return {
    connection: row.connection,
    nextUrl: row.next_url,
    secrets: { keyId: row.key_id, ciphertext: row.ciphertext },
  };
}
