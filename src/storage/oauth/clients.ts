/** Dynamically registered OAuth clients. Registration is unauthenticated, so the rows are bounded and expire. */
import { DAY_MS } from "../../lib/units.ts";
import type { Database, Statement } from "../database.ts";

export interface OAuthClient {
  id: string;
  name: string;
  redirectUris: string[];
  /** `null` for a public client. */
  secretHash: string | null;
}

/** The limit on clients that no user has authorized. Past it, a registration replaces the oldest of them. */
export const MAX_UNUSED_CLIENTS = 1000;
const UNUSED_CLIENT_LIFETIME_MS = DAY_MS;
/** From the client's last token. Longer than a grant's idle lifetime, so that the client can ask for a new grant. */
const USED_CLIENT_LIFETIME_MS = 180 * DAY_MS;

export async function createClient(db: Database, client: OAuthClient, now: number): Promise<void> {
  await db.write([{
    sql: `DELETE FROM oauth_clients WHERE expires_at <= $1 OR is_used = 0 AND id NOT IN (
      SELECT id FROM oauth_clients WHERE is_used = 0 ORDER BY expires_at DESC LIMIT ${MAX_UNUSED_CLIENTS - 1}
    )`,
    params: [now],
  }, {
    sql: `INSERT INTO oauth_clients (id, name, redirect_uris, secret_hash, is_used, expires_at)
      VALUES ($1, $2, $3, $4, 0, $5)`,
    params: [
      client.id,
      client.name,
      JSON.stringify(client.redirectUris),
      client.secretHash,
      now + UNUSED_CLIENT_LIFETIME_MS,
    ],
  }]);
}

export async function findClient(db: Database, id: string, now: number): Promise<OAuthClient | undefined> {
  const row = await db.readOne<{ name: string; redirect_uris: string; secret_hash: string | null }>(
    "SELECT * FROM oauth_clients WHERE id = $1 AND expires_at > $2",
    [id, now],
  );
  return row &&
    { id, name: row.name, redirectUris: JSON.parse(row.redirect_uris), secretHash: row.secret_hash };
}

export function buildClientRenewal(id: string, now: number): Statement {
  return {
    sql: "UPDATE oauth_clients SET is_used = 1, expires_at = $1 WHERE id = $2",
    params: [now + USED_CLIENT_LIFETIME_MS, id],
  };
}
