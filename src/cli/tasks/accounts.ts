/** Functions shared by the `users` and `tokens` tasks. */
import { LOCAL_USER } from "../../protocol/http/account_rules.ts";
import { findOrCreateLocalUser, findUser, type User } from "../../storage/accounts/users.ts";
import type { Database } from "../../storage/database.ts";

export async function requireUser(db: Database, name: string): Promise<User> {
  const user = await findUser(db, name);
  if (!user) {
    throw new Error(`There is no user ${JSON.stringify(name)}. "bulkhead users list" shows the accounts.`);
  }
  return user;
}

/** Like `requireUser`, but also accepts the terminal's user. */
export function requireRoleHolder(db: Database, name: string): Promise<User> {
  return name === LOCAL_USER ? findOrCreateLocalUser(db) : requireUser(db, name);
}

/** Formats `time` as a UTC date, and `null` as "never". */
export function formatDate(time: number | string | null): string {
  return time === null ? "never" : new Date(time).toISOString().slice(0, 10);
}
