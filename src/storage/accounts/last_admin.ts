import { AccountError } from "../../protocol/http/account_errors.ts";
import type { Database, Statement } from "../database.ts";
import { ACCOUNTS, IS_ADMIN } from "./users.ts";

const ACTIVE_ADMINS =
  `${ACCOUNTS} AND ${IS_ADMIN} AND disabled = 0 AND (password_hash IS NOT NULL OR oidc_identity IS NOT NULL)`;

/**
 * Runs `statements`, which may end the admin access of `userId`, and resolves to whether their guards passed. Throws
 * if that user is the only admin who can sign in.
 */
export async function writeUnlessLastAdmin(
  db: Database,
  userId: string,
  statements: Statement[],
): Promise<boolean> {
  const result = await db.write([
    // Locks the admins' rows, so that two admins cannot remove each other concurrently.
    { sql: `UPDATE users SET disabled = disabled WHERE ${IS_ADMIN}`, params: [] },
    {
      sql: `SELECT 1 AS allowed WHERE NOT EXISTS (SELECT 1 FROM ${ACTIVE_ADMINS} AND id = $1)
        OR EXISTS (SELECT 1 FROM ${ACTIVE_ADMINS} AND id <> $1)`,
      params: [userId],
      guard: true,
    },
    ...statements,
  ]);
  if (!result.ok && result.failedGuard === 1) throw new AccountError("last_admin");
  return result.ok;
}
