/** Approvals that an MCP client has been asked for. They are stored because any replica may receive the answer. */
import { lockUser } from "../accounts/user_lock.ts";
import type { Database } from "../database.ts";

export const APPROVAL_TIMEOUT_MS = 10 * 60 * 1000;
/** Past this count, a new request withdraws the user's oldest one. */
const MAX_APPROVALS_PER_USER = 100;

export interface ApprovalKey {
  id: string;
  userId: string;
}

export async function createApproval(
  db: Database,
  { id, userId }: ApprovalKey,
  callHash: string,
  now: number,
) {
  await db.write([lockUser(userId), {
    sql: `DELETE FROM mcp_approvals WHERE user_id = $1 AND id NOT IN (
      SELECT id FROM mcp_approvals WHERE user_id = $1 AND expires_at > $2
      ORDER BY expires_at DESC LIMIT ${MAX_APPROVALS_PER_USER - 1}
    )`,
    params: [userId, now],
  }, {
    sql: "INSERT INTO mcp_approvals (id, user_id, call_hash, expires_at) VALUES ($1, $2, $3, $4)",
    params: [id, userId, callHash, now + APPROVAL_TIMEOUT_MS],
  }]);
}

/** Only the first decision counts. */
export async function decideApproval(db: Database, { id, userId }: ApprovalKey, isApproved: boolean) {
  await db.write([{
    sql: "UPDATE mcp_approvals SET is_approved = $1 WHERE id = $2 AND user_id = $3 AND is_approved IS NULL",
    params: [Number(isApproved), id, userId],
  }]);
}

/** An approval that has expired or was withdrawn is `denied`. */
export async function getApprovalState(db: Database, { id, userId }: ApprovalKey, now: number) {
  const row = await db.readOne<{ is_approved: number | null }>(
    "SELECT is_approved FROM mcp_approvals WHERE id = $1 AND user_id = $2 AND expires_at > $3",
    [id, userId, now],
  );
  return row?.is_approved === null ? "pending" : row?.is_approved === 1 ? "approved" : "denied";
}

/** Deletes the approval, and resolves to whether it was still valid for this call. */
export async function consumeApproval(
  db: Database,
  { id, userId }: ApprovalKey,
  callHash: string,
  now: number,
) {
  const result = await db.write([{
    sql: `DELETE FROM mcp_approvals WHERE id = $1 AND user_id = $2 AND call_hash = $3 AND expires_at > $4
      RETURNING id`,
    params: [id, userId, callHash, now],
    guard: true,
  }]);
  return result.ok;
}
