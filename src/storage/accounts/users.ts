import { ADMIN_ROLE } from "../../protocol/access/policy.ts";
import type { EventActor } from "../../protocol/events.ts";
import { LOCAL_USER, normalizeUsername } from "../../protocol/http/account_rules.ts";
import type { Database, Statement } from "../database.ts";
import { buildEventInsert } from "../events/insert_events.ts";

export interface User {
  id: string;
  username: string;
  isAdmin: boolean;
  /** From both sources. `isAdmin` says whether the user has `ADMIN_ROLE`. */
  roles: string[];
  /** By source. Each includes `ADMIN_ROLE` if that source makes the user an admin. */
  grantedRoles: string[];
  providerRoles: string[];
  /** `null` for an account of the identity provider, and until an invitation or reset link is used. */
  passwordHash: string | null;
  /** When a command or the user last replaced the password. */
  passwordChangedAt: number | null;
  oidcIdentity: string | null;
  disabled: boolean;
  signedInAt: number | null;
}

export interface UserRow {
  id: string;
  username: string;
  is_admin: number;
  provider_admin: number;
  roles: string;
  granted_roles: string;
  oidc_identity: string | null;
  password_hash: string | null;
  password_changed_at: number | null;
  disabled: number;
  signed_in_at: number | null;
}

export interface NewUser {
  username: string;
  isAdmin: boolean;
  id?: string;
  passwordHash?: string;
  oidcIdentity?: string;
}

/** The terminal's user has a row, so that its threads have an owner, but it is not an account. */
export const ACCOUNTS = `users WHERE id <> '${LOCAL_USER}'`;
export const IS_ADMIN = "(is_admin = 1 OR provider_admin = 1)";
export const SELECT_ANY_ADMIN = `SELECT 1 AS found FROM ${ACCOUNTS} AND ${IS_ADMIN} LIMIT 1`;
export const DELETE_SETUP_LINKS: Statement = { sql: "DELETE FROM setup_links", params: [] };

export function toUser(row: UserRow): User {
  const claimedRoles: string[] = JSON.parse(row.roles);
  const grantedRoles: string[] = JSON.parse(row.granted_roles);
  const applyAdminFlag = (roles: string[], flag: number) => [
    ...flag === 1 ? [ADMIN_ROLE] : [],
    ...roles.filter((role) => role !== ADMIN_ROLE),
  ];
  return {
    id: row.id,
    username: row.username,
    isAdmin: row.is_admin === 1 || row.provider_admin === 1,
    roles: [...new Set([...claimedRoles, ...grantedRoles])],
    grantedRoles: applyAdminFlag(grantedRoles, row.is_admin),
    providerRoles: applyAdminFlag(claimedRoles, row.provider_admin),
    oidcIdentity: row.oidc_identity,
    passwordHash: row.password_hash,
    passwordChangedAt: row.password_changed_at,
    disabled: row.disabled === 1,
    signedInAt: row.signed_in_at,
  };
}

export function getSignInMethod({ oidcIdentity, passwordHash }: User): "oidc" | "password" | "link" {
  return oidcIdentity ? "oidc" : passwordHash ? "password" : "link";
}

export function buildCreationEvents({ username: target, isAdmin }: NewUser, actor: EventActor): Statement[] {
  return [
    buildEventInsert({ ...actor, type: "user.create", target }),
    ...isAdmin ? [buildEventInsert({ ...actor, type: "role.grant", target, detail: ADMIN_ROLE })] : [],
  ];
}

/** A guard that fails when the name or the identity is taken. */
export function buildUserInsert(user: NewUser): Statement {
  return {
    sql:
      `INSERT INTO users (id, username, username_key, password_hash, oidc_identity, is_admin, roles, created_at)
      VALUES ($1, $2, $3, $4, $5, $6, '[]', $7) ON CONFLICT DO NOTHING RETURNING id`,
    params: [
      user.id ?? crypto.randomUUID(),
      user.username,
      normalizeUsername(user.username),
      user.passwordHash ?? null,
      user.oidcIdentity ?? null,
      Number(user.isAdmin),
      Date.now(),
    ],
    guard: true,
  };
}

/** Resolves to false when the name or the identity is taken. */
export async function createUser(db: Database, user: NewUser, actor: EventActor = {}): Promise<boolean> {
  const isAccount = user.id !== LOCAL_USER;
  const result = await db.write([
    ...isAccount && user.isAdmin ? [DELETE_SETUP_LINKS] : [],
    buildUserInsert(user),
    ...isAccount ? buildCreationEvents(user, actor) : [],
  ]);
  return result.ok;
}

export async function findUser(db: Database, username: string): Promise<User | undefined> {
  const row = await db.readOne<UserRow>(`SELECT * FROM ${ACCOUNTS} AND username_key = $1`, [
    normalizeUsername(username),
  ]);
  return row && toUser(row);
}

export async function findUserById(db: Database, userId: string): Promise<User | undefined> {
  const row = await db.readOne<UserRow>("SELECT * FROM users WHERE id = $1", [userId]);
  return row && toUser(row);
}

/** The terminal's user: an admin, who can be granted roles like an account. */
export async function findOrCreateLocalUser(db: Database): Promise<User> {
  const user = await findUserById(db, LOCAL_USER);
  if (user) return user;
  await createUser(db, { id: LOCAL_USER, username: LOCAL_USER, isAdmin: true });
  return findOrCreateLocalUser(db);
}

export async function hasUser(db: Database, userId: string): Promise<boolean> {
  return await db.readOne("SELECT 1 AS found FROM users WHERE id = $1", [userId]) !== undefined;
}

export async function getUserState(db: Database, userId: string): Promise<"active" | "disabled" | "removed"> {
  const row = await db.readOne<Pick<UserRow, "disabled">>("SELECT disabled FROM users WHERE id = $1", [
    userId,
  ]);
  return !row ? "removed" : row.disabled === 1 ? "disabled" : "active";
}

/** Returns usernames by user id. Ids that match no user are omitted. */
export async function getUsernames(db: Database, userIds: string[]): Promise<Map<string, string>> {
  const rows = await Promise.all(
    [...new Set(userIds)].map((id) =>
      db.readOne<Pick<UserRow, "id" | "username">>("SELECT id, username FROM users WHERE id = $1", [id])
    ),
  );
  return new Map(rows.flatMap((row) => row ? [[row.id, row.username]] : []));
}

export async function listUsers(db: Database): Promise<User[]> {
  return (await db.read<UserRow>(`SELECT * FROM ${ACCOUNTS} ORDER BY username_key`, [])).map(toUser);
}

export async function hasAdmin(db: Database): Promise<boolean> {
  return (await db.read(SELECT_ANY_ADMIN, [])).length > 0;
}
