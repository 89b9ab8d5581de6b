/** A refresh token may be used once, so the replica that refreshes a credential holds a lease on its row. */
import type { CredentialId } from "../../protocol/credentials.ts";
import type { Database } from "../database.ts";

type CredentialRevision = CredentialId & { revision: string };

/**
 * Acquires the lease, or renews it if `leaseId` holds it. A `durationMs` of 0 releases it. Resolves to false if
 * another holds it, or that revision is no longer usable.
 */
export async function setRefreshLease(
  db: Database,
  { owner, connection, revision }: CredentialRevision,
  leaseId: string,
  durationMs: number,
): Promise<boolean> {
  const now = Date.now();
  const result = await db.write([{
    sql: `UPDATE connection_credentials SET lease_id = $4, lease_expires_at = $5
      WHERE owner = $1 AND connection = $2 AND revision = $3 AND needs_reconnect = 0
        AND (lease_id = $4 OR lease_expires_at <= $6) RETURNING owner`,
    params: [owner, connection, revision, leaseId, durationMs === 0 ? 0 : now + durationMs, now],
    guard: true,
  }]);
  return result.ok;
}

/** Has no effect if the credential has been replaced or refreshed since `revision`. */
export async function markForReconnect(
  db: Database,
  { owner, connection, revision }: CredentialRevision,
): Promise<void> {
  await db.write([{
    sql:
      "UPDATE connection_credentials SET needs_reconnect = 1 WHERE owner = $1 AND connection = $2 AND revision = $3",
    params: [owner, connection, revision],
  }]);
}
