import type { Statement } from "../database.ts";

/** A guard that fails if the user does not exist, and otherwise blocks their removal until the transaction ends. */
export function lockUser(userId: string): Statement {
  return {
    sql: "UPDATE users SET disabled = disabled WHERE id = $1 RETURNING id",
    params: [userId],
    guard: true,
  };
}
