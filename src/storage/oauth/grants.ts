/** A grant is one user's consent for one client. Its row holds the hashes of its code and of its current tokens. */
import { DAY_MS } from "../../lib/units.ts";
import type { EventActor } from "../../protocol/events.ts";
import { hashSecret } from "../accounts/secrets.ts";
import { lockUser } from "../accounts/user_lock.ts";
import { toUser, type UserRow } from "../accounts/users.ts";
import type { Database } from "../database.ts";
import { buildEventInsert } from "../events/insert_events.ts";
import { buildClientRenewal } from "./clients.ts";

export interface GrantRow {
  id: string;
  user_id: string;
  client_id: string;
  client_name: string;
  redirect_uri: string;
  /** The one agent whose endpoint accepts the grant's tokens; `null` for all of `/mcp`. */
  agent: string | null;
  code_challenge: string;
  /** `null` until the code is redeemed. */
  refresh_hash: string | null;
  rotation_salt: string | null;
  access_expires_at: number | null;
  created_at: number;
  refreshed_at: number;
  expires_at: number;
}

export interface NewGrant {
  userId: string;
  /** The login that gave the consent. */
  loginId: string;
  clientId: string;
  clientName: string;
  redirectUri: string;
  agent: string | null;
  code: string;
  codeChallenge: string;
}

export interface GrantTokens {
  /** The prefix that all refresh tokens of one grant share. */
  family: string;
  refreshToken: string;
  accessToken: string;
  salt: string;
}

export const ACCESS_TOKEN_PREFIX = "bh_access_";
export const CODE_LIFETIME_MS = 5 * 60 * 1000;
export const ACCESS_TOKEN_LIFETIME_MS = 60 * 60 * 1000;
const IDLE_LIFETIME_MS = 30 * DAY_MS;
/** Past this count, a new grant replaces the user's least recently refreshed one. */
export const MAX_GRANTS_PER_USER = 100;

/** Resolves to false if the grant's login has ended, as it does with a password reset. */
export async function createGrant(
  db: Database,
  grant: NewGrant,
  actor: EventActor,
  now: number,
): Promise<boolean> {
  const result = await db.write([
    lockUser(grant.userId),
    { sql: "SELECT id FROM credentials WHERE id = $1", params: [grant.loginId], guard: true },
    {
      sql: `DELETE FROM oauth_grants WHERE user_id = $1 AND id NOT IN (
        SELECT id FROM oauth_grants WHERE user_id = $1 AND expires_at > $2
        ORDER BY refreshed_at DESC LIMIT ${MAX_GRANTS_PER_USER - 1}
      )`,
      params: [grant.userId, now],
    },
    {
      sql: `INSERT INTO oauth_grants (id, user_id, client_id, client_name, redirect_uri, agent, code_hash,
        code_challenge, created_at, refreshed_at, expires_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $9, $10)`,
      params: [
        crypto.randomUUID(),
        grant.userId,
        grant.clientId,
        grant.clientName,
        grant.redirectUri,
        grant.agent,
        hashSecret(grant.code),
        grant.codeChallenge,
        now,
        now + CODE_LIFETIME_MS,
      ],
    },
    buildEventInsert({
      type: "client.authorize",
      ...actor,
      target: grant.clientName,
      detail: grant.redirectUri,
    }),
  ]);
  return result.ok;
}

/** Finds an unexpired grant by its code, its token family or its current access token. */
export function findGrant(
  db: Database,
  kind: "code" | "family" | "access",
  secret: string,
  now: number,
): Promise<GrantRow | undefined> {
  return db.readOne<GrantRow>(`SELECT * FROM oauth_grants WHERE ${kind}_hash = $1 AND expires_at > $2`, [
    hashSecret(secret),
    now,
  ]);
}

/** Finds the user of an unexpired access token or grant, unless that user is disabled. */
export async function findGrantUser(db: Database, by: { accessToken: string } | { id: string }, now: number) {
  const [keyColumn, expiryColumn, key] = "id" in by
    ? ["id", "expires_at", by.id]
    : ["access_hash", "access_expires_at", hashSecret(by.accessToken)];
  const row = await db.readOne<UserRow & { grant_id: string; agent: string | null; expires_at: number }>(
    `SELECT users.*, g.id AS grant_id, g.agent, g.${expiryColumn} AS expires_at
      FROM oauth_grants g JOIN users ON users.id = g.user_id
      WHERE g.${keyColumn} = $1 AND disabled = 0 AND g.${expiryColumn} > $2`,
    [key, now],
  );
  return row &&
    { user: toUser(row), grant: { id: row.grant_id, agent: row.agent }, expiresAt: row.expires_at };
}

/**
 * Replaces the grant's tokens, unless they have changed since `grant` was read. Neither they nor the grant outlive
 * `deadline`. Resolves to the updated row.
 */
export async function replaceTokens(
  db: Database,
  grant: GrantRow,
  tokens: GrantTokens,
  { now, deadline }: { now: number; deadline: number },
): Promise<GrantRow | undefined> {
  const result = await db.write([{
    sql: `UPDATE oauth_grants SET family_hash = $1, refresh_hash = $2, access_hash = $3, rotation_salt = $4,
      refreshed_at = $5, access_expires_at = $6, expires_at = $7
      WHERE id = $8 AND COALESCE(refresh_hash, '') = $9 RETURNING *`,
    params: [
      ...[tokens.family, tokens.refreshToken, tokens.accessToken].map(hashSecret),
      tokens.salt,
      now,
      Math.min(now + ACCESS_TOKEN_LIFETIME_MS, deadline),
      Math.min(now + IDLE_LIFETIME_MS, deadline),
      grant.id,
      grant.refresh_hash ?? "",
    ],
    guard: true,
  }, buildClientRenewal(grant.client_id, now)]);
  return result.ok ? result.rows[0]![0] as unknown as GrantRow : undefined;
}

/** The user's grants that have tokens, newest first. */
export function listGrants(db: Database, userId: string, now: number): Promise<GrantRow[]> {
  return db.read<GrantRow>(
    `SELECT * FROM oauth_grants WHERE user_id = $1 AND refresh_hash IS NOT NULL AND expires_at > $2
      ORDER BY created_at DESC, id`,
    [userId, now],
  );
}

/** Resolves to whether the grant still existed. `reason` says who revoked it, or that a token was reused. */
export async function deleteGrant(
  db: Database,
  grant: GrantRow,
  reason: "user" | "client" | "reuse",
  requestId: string,
): Promise<boolean> {
  const event = { userId: grant.user_id, target: grant.client_name, detail: reason, requestId };
  const result = await db.write([{
    sql: "DELETE FROM oauth_grants WHERE id = $1 RETURNING id",
    params: [grant.id],
    guard: true,
  }, buildEventInsert({ type: "client.revoke", via: "http", ...event })]);
  return result.ok;
}
