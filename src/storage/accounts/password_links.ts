/** One-time links with which a user who has no password sets one: after an invitation, or after a reset. */
import { DAY_MS } from "../../lib/units.ts";
import type { EventActor } from "../../protocol/events.ts";
import { AccountError } from "../../protocol/http/account_errors.ts";
import type { Database, Statement } from "../database.ts";
import { buildEventInsert } from "../events/insert_events.ts";
import { writeUnlessLastAdmin } from "./last_admin.ts";
import { assertValidRoles, listRoleEvents, toRoleColumns } from "./roles.ts";
import { generateSecret, hashSecret } from "./secrets.ts";
import { buildRevocation, describeRevocation } from "./user_changes.ts";
import { buildUserInsert, findUserById, IS_ADMIN, toUser, type User, type UserRow } from "./users.ts";

const LINK_DAYS = 3;

export interface PasswordLink {
  secret: string;
  expiresAt: number;
}

type LinkCreator = Pick<UserRow, "id" | "password_hash">;

const SELECT_ACTIVE_ADMINS = `SELECT id, password_hash FROM users WHERE ${IS_ADMIN} AND disabled = 0`;

/** The stored hash covers the creator, so a link is valid only while they are an admin with the same password. */
const hashLink = (secret: string, creator: LinkCreator) =>
  hashSecret(`${secret} ${creator.id} ${creator.password_hash}`);

/** A condition on `secret_hash` that matches `secret` if an active admin created it. Its parameters start at `$2`. */
async function buildLinkCondition(db: Database, secret: string): Promise<Statement> {
  const params = (await db.read<LinkCreator>(SELECT_ACTIVE_ADMINS, [])).map((admin) =>
    hashLink(secret, admin)
  );
  if (params.length === 0) throw new AccountError("invalid_password_link");
  return { sql: `secret_hash IN (${params.map((_, index) => `$${index + 2}`)})`, params };
}

async function buildLink(db: Database, userId: string, { userId: creatorId }: EventActor) {
  const id = creatorId ?? "";
  // An admin who resets their own password has none afterwards.
  const passwordHash = id === userId ? null : (await findUserById(db, id))?.passwordHash ?? null;
  const link: PasswordLink = { secret: generateSecret("link"), expiresAt: Date.now() + LINK_DAYS * DAY_MS };
  const insert = {
    sql: "INSERT INTO password_links (user_id, secret_hash, expires_at) VALUES ($1, $2, $3)",
    params: [userId, hashLink(link.secret, { id, password_hash: passwordHash }), link.expiresAt],
  };
  return { link, insert };
}

/** Creates an account with no password. */
export async function inviteUser(
  db: Database,
  username: string,
  roles: string[],
  actor: EventActor,
): Promise<PasswordLink> {
  assertValidRoles(roles);
  const id = crypto.randomUUID();
  const { link, insert } = await buildLink(db, id, actor);
  const result = await db.write([
    buildUserInsert({ id, username, isAdmin: false }),
    {
      sql: "UPDATE users SET is_admin = $1, granted_roles = $2 WHERE id = $3",
      params: [...toRoleColumns(roles), id],
    },
    insert,
    buildEventInsert({ ...actor, type: "user.create", target: username }),
    buildEventInsert({ ...actor, type: "user.invite", target: username }),
    ...listRoleEvents(username, [], roles, actor).map(buildEventInsert),
  ]);
  if (!result.ok) throw new AccountError("username_taken");
  return link;
}

/** Deletes the password and revokes the credentials at once, because the account may be compromised. */
export async function resetPassword(
  db: Database,
  user: User,
  keepTokens: boolean,
  actor: EventActor,
): Promise<PasswordLink> {
  if (user.oidcIdentity) throw new AccountError("no_password");
  if (user.disabled) throw new AccountError("account_disabled");
  const { link, insert } = await buildLink(db, user.id, actor);
  const detail = `reset link, ${describeRevocation({ keepTokens })}`;
  const isWritten = await writeUnlessLastAdmin(db, user.id, [
    {
      sql: "UPDATE users SET password_hash = NULL WHERE id = $1 RETURNING id",
      params: [user.id],
      guard: true,
    },
    ...buildRevocation(user.id, { keepTokens }),
    insert,
    buildEventInsert({ ...actor, type: "user.password", target: user.username, detail }),
  ]);
  if (!isWritten) throw new AccountError("user_not_found");
  return link;
}

/** Throws if the link is unknown, used or expired, or its creator is no longer an active admin. */
export async function getLinkUser(db: Database, secret: string): Promise<User> {
  const condition = await buildLinkCondition(db, secret);
  const row = await db.readOne<UserRow>(
    `SELECT users.* FROM password_links l JOIN users ON users.id = l.user_id
      WHERE ${condition.sql} AND l.expires_at > $1 AND disabled = 0`,
    [Date.now(), ...condition.params],
  );
  if (!row) throw new AccountError("invalid_password_link");
  return toUser(row);
}

/** Sets the password and deletes the link atomically, so only one of concurrent calls succeeds. */
export async function redeemLink(
  db: Database,
  user: User,
  secret: string,
  passwordHash: string,
  actor: EventActor,
): Promise<User> {
  const condition = await buildLinkCondition(db, secret);
  const result = await db.write([
    { sql: "UPDATE users SET password_hash = $1 WHERE id = $2", params: [passwordHash, user.id] },
    {
      sql: `DELETE FROM password_links WHERE user_id = $1 AND ${condition.sql} RETURNING user_id`,
      params: [user.id, ...condition.params],
      guard: true,
    },
    buildEventInsert({
      ...actor,
      userId: user.id,
      type: "user.password",
      target: user.username,
      detail: "link used",
    }),
  ]);
  if (!result.ok) throw new AccountError("invalid_password_link");
  return { ...user, passwordHash };
}
