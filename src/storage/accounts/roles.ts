/** The roles that are granted in Bulkhead, as opposed to those from the identity provider. */
import { ADMIN_ROLE } from "../../protocol/access/policy.ts";
import type { EventActor, NewEvent } from "../../protocol/events.ts";
import { AccountError, throwIfInvalid } from "../../protocol/http/account_errors.ts";
import { getRoleError, LOCAL_USER } from "../../protocol/http/account_rules.ts";
import type { Database } from "../database.ts";
import { buildEventInsert } from "../events/insert_events.ts";
import { writeUnlessLastAdmin } from "./last_admin.ts";
import { DELETE_SETUP_LINKS, findUserById, type User } from "./users.ts";

const MAX_GRANTED_ROLES = 100;

export interface RoleChange {
  grant?: string[];
  revoke?: string[];
}

export function assertValidRoles(roles: string[]): void {
  if (roles.length > MAX_GRANTED_ROLES) throw new AccountError("too_many_roles", MAX_GRANTED_ROLES);
  for (const role of roles) throwIfInvalid(getRoleError(role));
}

/** One event for each role that is in only one of `before` and `after`. */
export function listRoleEvents(
  username: string,
  before: string[],
  after: string[],
  actor: EventActor,
): NewEvent[] {
  const createEvents = (type: "role.grant" | "role.revoke", roles: string[], others: string[]) =>
    roles.filter((role) => !others.includes(role)).map((role) => ({
      ...actor,
      type,
      target: username,
      detail: role,
    }));
  return [...createEvents("role.grant", after, before), ...createEvents("role.revoke", before, after)];
}

/** The values of the columns `is_admin` and `granted_roles`. */
export function toRoleColumns(roles: string[]): [number, string] {
  return [Number(roles.includes(ADMIN_ROLE)), JSON.stringify(roles.filter((role) => role !== ADMIN_ROLE))];
}

/** Resolves to the user after the change. Throws if a role to revoke comes only from the identity provider. */
export async function changeRoles(
  db: Database,
  userId: string,
  change: RoleChange,
  actor: EventActor,
): Promise<User> {
  const { grant = [], revoke = [] } = change;
  // Each further iteration follows a concurrent change, or confirms this one.
  for (let isWritten = false;;) {
    const user = await findUserById(db, userId);
    if (!user) throw new AccountError("user_not_found");
    if (isWritten) return user;
    const { grantedRoles: before, providerRoles } = user;
    if (revoke.some((role) => providerRoles.includes(role) && !before.includes(role))) {
      throw new AccountError("provider_role");
    }
    const after = [...new Set([...before, ...grant])].filter((role) => !revoke.includes(role));
    assertValidRoles(after);
    const statements = [
      ...grant.includes(ADMIN_ROLE) && userId !== LOCAL_USER ? [DELETE_SETUP_LINKS] : [],
      {
        sql: `UPDATE users SET is_admin = $1, granted_roles = $2
          WHERE id = $3 AND is_admin = $4 AND granted_roles = $5 RETURNING id`,
        params: [...toRoleColumns(after), userId, ...toRoleColumns(before)],
        guard: true,
      },
      ...listRoleEvents(user.username, before, after, actor).map(buildEventInsert),
    ];
    isWritten = revoke.includes(ADMIN_ROLE) && !providerRoles.includes(ADMIN_ROLE)
      ? await writeUnlessLastAdmin(db, userId, statements)
      : (await db.write(statements)).ok;
  }
}
