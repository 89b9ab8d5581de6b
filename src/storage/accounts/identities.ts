/** Accounts of the identity provider, and the removed ones that may not sign in again. */
import { ADMIN_ROLE } from "../../protocol/access/policy.ts";
import type { EventActor } from "../../protocol/events.ts";
import type { Database, Statement } from "../database.ts";
import { buildEventInsert } from "../events/insert_events.ts";
import { listRoleEvents } from "./roles.ts";
import { hashSecret } from "./secrets.ts";
import { buildUserInsert, DELETE_SETUP_LINKS, toUser, type User, type UserRow } from "./users.ts";

export interface BlockedIdentity {
  /** The id and name of the removed account. */
  id: string;
  username: string;
  removed_at: number;
}

export function buildIdentityBlock({ id, username }: User, oidcIdentity: string): Statement {
  return {
    sql: `INSERT INTO blocked_identities (identity_hash, id, username, removed_at) VALUES ($1, $2, $3, $4)
      ON CONFLICT DO NOTHING`,
    params: [hashSecret(oidcIdentity), id, username, Date.now()],
  };
}

export function listBlockedIdentities(db: Database): Promise<BlockedIdentity[]> {
  return db.read("SELECT id, username, removed_at FROM blocked_identities ORDER BY username, id", []);
}

/** The person's next sign-in creates a new account. */
export async function allowIdentity(
  db: Database,
  { id, username }: BlockedIdentity,
  actor: EventActor,
): Promise<void> {
  await db.write([
    { sql: "DELETE FROM blocked_identities WHERE id = $1 RETURNING id", params: [id], guard: true },
    buildEventInsert({ ...actor, type: "user.enable", target: username, detail: "after removal" }),
  ]);
}

export async function createOidcUser(
  db: Database,
  username: string,
  oidcIdentity: string,
  actor: EventActor,
): Promise<"created" | "taken" | "blocked"> {
  const id = crypto.randomUUID();
  const result = await db.write([
    buildUserInsert({ id, username, oidcIdentity, isAdmin: false }),
    // After the insert, which waits for a concurrent removal of this identity to commit.
    {
      sql: "SELECT 1 AS allowed WHERE NOT EXISTS (SELECT 1 FROM blocked_identities WHERE identity_hash = $1)",
      params: [hashSecret(oidcIdentity)],
      guard: true,
    },
    buildEventInsert({ ...actor, userId: id, type: "user.create", target: username, detail: "oidc" }),
  ]);
  return result.ok ? "created" : result.failedGuard === 0 ? "taken" : "blocked";
}

/** Stores the identity provider's current `isAdmin` and `roles`, and returns the user if one has `oidcIdentity`. */
export async function updateOidcUser(
  db: Database,
  oidcIdentity: string,
  { isAdmin, roles }: Pick<User, "isAdmin" | "roles">,
  actor: EventActor,
): Promise<User | undefined> {
  const row = await db.readOne<UserRow>("SELECT * FROM users WHERE oidc_identity = $1", [oidcIdentity]);
  if (!row) return;
  const columns = { provider_admin: Number(isAdmin), roles: JSON.stringify(roles) };
  const [before, after] = [toUser(row), toUser({ ...row, ...columns })];
  const events = listRoleEvents(row.username, before.providerRoles, after.providerRoles, actor);
  const result = await db.write([
    ...after.providerRoles.includes(ADMIN_ROLE) ? [DELETE_SETUP_LINKS] : [],
    {
      sql: "UPDATE users SET provider_admin = $1, roles = $2 WHERE id = $3 RETURNING id",
      params: [columns.provider_admin, columns.roles, row.id],
      guard: true,
    },
    ...events.map((event) => buildEventInsert({ ...event, detail: `${event.detail} (identity provider)` })),
  ]);
  return result.ok ? after : undefined;
}
