/** Logins (behind a cookie) and API tokens: secrets that authenticate a user, stored only as hashes. */
import { DAY_MS } from "../../lib/units.ts";
import type { EventActor } from "../../protocol/events.ts";
import type { TokenRequest } from "../../protocol/http/account_rules.ts";
import type { CreatedToken, TokenListing } from "../../protocol/http/accounts.ts";
import type { Database, Statement } from "../database.ts";
import { buildEventInsert } from "../events/insert_events.ts";
import { generateSecret, hashSecret } from "./secrets.ts";
import { lockUser } from "./user_lock.ts";
import { findUserById, getSignInMethod, toUser, type User, type UserRow } from "./users.ts";

export type CredentialKind = "login" | "token";

interface Credential {
  id: string;
  user: User;
  preApproved: boolean;
  createdAt: number;
  expiresAt: number | null;
}

interface CredentialRow {
  id: string;
  name: string;
  pre_approved: number;
  created_at: number;
  expires_at: number | null;
}

/** The cache lifetime of a credential, from the start of its lookup. It bounds the delay of a revocation. */
export const CREDENTIAL_CACHE_MS = 3000;
export const MAX_TOKENS = 100;

function buildCredential(kind: CredentialKind, userId: string, request: TokenRequest) {
  const secret = generateSecret(kind);
  const now = Date.now();
  const row: CredentialRow = {
    id: crypto.randomUUID(),
    name: request.name,
    pre_approved: Number(request.preApproved),
    created_at: now,
    expires_at: request.expiresInDays === null ? null : now + request.expiresInDays * DAY_MS,
  };
  const insert: Statement = {
    sql: `INSERT INTO credentials (id, name, pre_approved, created_at, expires_at, user_id, kind, secret_hash)
      VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
    params: [row.id, row.name, row.pre_approved, now, row.expires_at, userId, kind, hashSecret(secret)],
  };
  return { secret, row, insert };
}

/** Returns the login's secret, unless the user was disabled or given another password since `user` was read. */
export async function createLogin(
  db: Database,
  user: User,
  days: number,
  actor: EventActor = {},
): Promise<string | undefined> {
  const login = buildCredential("login", user.id, { name: "", expiresInDays: days, preApproved: false });
  const now = login.row.created_at;
  const result = await db.write([
    {
      sql: `UPDATE users SET signed_in_at = $1
      WHERE id = $2 AND disabled = 0 AND COALESCE(password_hash, '') = $3 RETURNING id`,
      params: [now, user.id, user.passwordHash ?? ""],
      guard: true,
    },
    {
      sql: "DELETE FROM credentials WHERE user_id = $1 AND kind = 'login' AND expires_at <= $2",
      params: [user.id, now],
    },
    login.insert,
    buildEventInsert({
      ...actor,
      userId: user.id,
      type: "login",
      target: user.username,
      detail: getSignInMethod(user),
    }),
  ]);
  return result.ok ? login.secret : undefined;
}

function toTokenListing(row: CredentialRow): TokenListing {
  return {
    id: row.id,
    name: row.name,
    created_at: new Date(row.created_at).toISOString(),
    expires_at: row.expires_at === null ? null : new Date(row.expires_at).toISOString(),
    pre_approved: row.pre_approved === 1,
  };
}

/** Resolves to `undefined` if the user already has `MAX_TOKENS` or does not exist, or if `loginId` has ended. */
export async function createToken(
  db: Database,
  userId: string,
  request: TokenRequest,
  actor: EventActor = {},
  loginId?: string,
): Promise<CreatedToken | undefined> {
  const user = await findUserById(db, userId);
  const { secret, row, insert } = buildCredential("token", userId, request);
  const result = await db.write([
    // Locks the user's row, so that racing requests are counted one after the other.
    lockUser(userId),
    {
      sql: `SELECT 1 AS room
        WHERE (SELECT COUNT(*) FROM credentials WHERE user_id = $1 AND kind = 'token') < ${MAX_TOKENS}`,
      params: [userId],
      guard: true,
    },
    // A replica may have cached a login that a password reset has ended.
    ...loginId ? [{ sql: "SELECT id FROM credentials WHERE id = $1", params: [loginId], guard: true }] : [],
    insert,
    buildEventInsert({
      ...actor,
      type: "token.create",
      target: user?.username,
      detail: request.preApproved ? `${row.id}, pre-approved` : row.id,
    }),
  ]);
  return result.ok ? { ...toTokenListing(row), token: secret } : undefined;
}

/** Newest first. An expired token is listed until it is revoked, so its owner can see why it fails. */
export async function listTokens(db: Database, userId: string): Promise<TokenListing[]> {
  const rows = await db.read<CredentialRow>(
    "SELECT * FROM credentials WHERE user_id = $1 AND kind = 'token' ORDER BY created_at DESC, id",
    [userId],
  );
  return rows.map(toTokenListing);
}

export type OwnedToken = TokenListing & { user: User };

/** The tokens of all users, ordered by username and then newest first. */
export async function listAllTokens(db: Database): Promise<OwnedToken[]> {
  const rows = await db.read<CredentialRow & UserRow & { token_id: string; token_created_at: number }>(
    `SELECT users.*, c.id AS token_id, c.created_at AS token_created_at, c.name, c.pre_approved, c.expires_at
      FROM credentials c JOIN users ON users.id = c.user_id
      WHERE kind = 'token' ORDER BY username_key, c.created_at DESC, c.id`,
    [],
  );
  return rows.map((row) => ({
    ...toTokenListing({ ...row, id: row.token_id, created_at: row.token_created_at }),
    user: toUser(row),
  }));
}

/** Resolves to whether a credential was deleted. `userId` restricts the match to that user. */
export async function revokeCredential(
  db: Database,
  kind: CredentialKind,
  idOrSecret: string,
  actor: EventActor = {},
  userId?: string,
): Promise<boolean> {
  const row = await db.readOne<{ id: string; user_id: string; username: string }>(
    `SELECT c.id, user_id, username FROM credentials c JOIN users ON users.id = c.user_id
      WHERE kind = $1 AND (c.id = $2 OR secret_hash = $3)`,
    [kind, idOrSecret, hashSecret(idOrSecret)],
  );
  if (!row || userId !== undefined && row.user_id !== userId) return false;
  const event = kind === "login"
    ? { type: "logout" as const }
    : { type: "token.revoke" as const, detail: row.id };
  const result = await db.write([
    { sql: "DELETE FROM credentials WHERE id = $1 RETURNING id", params: [row.id], guard: true },
    buildEventInsert({ ...actor, ...event, target: row.username }),
  ]);
  return result.ok;
}

/**
 * Whether the token was revoked or has expired, or its user is disabled or removed. Bypasses the gateway's cache.
 * False without a `tokenId`, as for a login or the terminal.
 */
export async function isTokenRevoked(db: Database, tokenId: string | undefined): Promise<boolean> {
  return tokenId !== undefined && !await findCredential(db, "token", { id: tokenId });
}

/** SQL that is true if the credential `c` has not expired at the time in the SQL expression `now`. */
export const buildUnexpiredCondition = (now: string) => `(c.expires_at IS NULL OR c.expires_at > ${now})`;

/** Finds a credential that has not expired, of a user who is not disabled. */
export async function findCredential(
  db: Database,
  kind: CredentialKind,
  by: { secret: string } | { id: string },
): Promise<Credential | undefined> {
  const [column, value] = "id" in by ? ["id", by.id] : ["secret_hash", hashSecret(by.secret)];
  const row = await db.readOne<
    UserRow & CredentialRow & { credential_id: string; credential_created_at: number }
  >(
    `SELECT users.*, c.id AS credential_id, c.created_at AS credential_created_at, c.pre_approved, c.expires_at
      FROM credentials c JOIN users ON users.id = c.user_id
      WHERE c.${column} = $1 AND c.kind = $2 AND disabled = 0 AND ${buildUnexpiredCondition("$3")}`,
    [value, kind, Date.now()],
  );
  if (!row) return;
  return {
    id: row.credential_id,
    user: toUser(row),
    preApproved: row.pre_approved === 1,
    createdAt: row.credential_created_at,
    expiresAt: row.expires_at,
  };
}
