/** Changes to an existing account. Each commits with its event. */
import type { EventActor } from "../../protocol/events.ts";
import type { Database, Statement } from "../database.ts";
import { buildEventInsert } from "../events/insert_events.ts";
import { buildPurgeOwnerStatements } from "../records.ts";
import { buildLeaseRevocation } from "../threads/threads.ts";
import { buildIdentityBlock } from "./identities.ts";
import { writeUnlessLastAdmin } from "./last_admin.ts";
import { lockUser } from "./user_lock.ts";
import type { User } from "./users.ts";

export interface RevocationOptions {
  keepTokens?: boolean;
  /** The login or token that makes the change. */
  keptCredentialId?: string;
}

/** Ends the user's logins and password link and, unless they are kept, their tokens and MCP clients' grants. */
export function buildRevocation(
  userId: string,
  { keepTokens, keptCredentialId = "" }: RevocationOptions,
): Statement[] {
  return [
    {
      sql: `DELETE FROM credentials WHERE user_id = $1 AND id <> $2${
        keepTokens ? " AND kind = 'login'" : ""
      }`,
      params: [userId, keptCredentialId],
    },
    { sql: "DELETE FROM password_links WHERE user_id = $1", params: [userId] },
    ...keepTokens ? [] : [{ sql: "DELETE FROM oauth_grants WHERE user_id = $1", params: [userId] }],
  ];
}

export const describeRevocation = ({ keepTokens }: RevocationOptions) =>
  keepTokens ? "tokens kept" : "tokens revoked";

/** Resolves to false if the password has changed since `user` was read. */
export async function setPassword(
  db: Database,
  user: User,
  passwordHash: string,
  options: RevocationOptions = {},
  actor: EventActor = {},
): Promise<boolean> {
  const result = await db.write([
    {
      sql: `UPDATE users SET password_hash = $1, password_changed_at = $4
        WHERE id = $2 AND COALESCE(password_hash, '') = $3 AND oidc_identity IS NULL RETURNING id`,
      params: [passwordHash, user.id, user.passwordHash ?? "", Date.now()],
      guard: true,
    },
    ...buildRevocation(user.id, options),
    buildEventInsert({
      ...actor,
      type: "user.password",
      target: user.username,
      detail: describeRevocation(options),
    }),
  ]);
  return result.ok;
}

/** Disabling revokes the user's logins permanently, and suspends their tokens. Throws for the last admin. */
export async function setDisabled(
  db: Database,
  user: User,
  disabled: boolean,
  actor: EventActor,
): Promise<void> {
  const statements = [
    {
      sql: "UPDATE users SET disabled = $1 WHERE id = $2 AND disabled <> $1 RETURNING id",
      params: [Number(disabled), user.id],
      guard: true,
    },
    buildEventInsert({ ...actor, type: disabled ? "user.disable" : "user.enable", target: user.username }),
  ];
  if (!disabled) await db.write(statements);
  else {await writeUnlessLastAdmin(db, user.id, [
      ...statements,
      ...buildRevocation(user.id, { keepTokens: true }),
    ]);}
}

/**
 * Foreign keys cascade the deletion to credentials and threads. A user of the identity provider stays blocked, or
 * their next sign-in would create a new account. Throws for the last admin.
 */
export async function removeUser(db: Database, user: User, actor: EventActor = {}): Promise<void> {
  await writeUnlessLastAdmin(db, user.id, [buildLeaseRevocation("owner", user.id)]);
  await writeUnlessLastAdmin(db, user.id, [
    lockUser(user.id),
    buildEventInsert({ ...actor, type: "user.remove", target: user.username }),
    { sql: "DELETE FROM users WHERE id = $1", params: [user.id] },
    ...user.oidcIdentity ? [buildIdentityBlock(user, user.oidcIdentity)] : [],
    ...buildPurgeOwnerStatements(user.id),
  ]);
}
