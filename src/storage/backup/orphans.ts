/** Version 0.1.0 could commit a store record after its owner's removal. A backup omits such records. */
import type { Row } from "../database.ts";
import type { Session } from "../driver.ts";

/** Returns the row to export, or `undefined` to omit it. */
type RowFilter = (table: string, row: Row) => Row | undefined;

const ORPHANED_SCOPES = `SELECT plugin, owner, (
    SELECT CAST(COALESCE(SUM(bytes), 0) AS BIGINT) FROM store_records r
    WHERE r.plugin = s.plugin AND r.owner = s.owner
  ) AS bytes
  FROM store_scopes s WHERE owner <> '' AND NOT EXISTS (SELECT 1 FROM users WHERE id = s.owner)`;

/** The filter omits the scopes and records of removed users, and subtracts their size from `store_usage`. */
export async function createOrphanFilter(session: Session): Promise<RowFilter> {
  const scopes = await session.query<Row & { bytes: number }>(ORPHANED_SCOPES);
  const removedOwners = new Set(scopes.map(({ owner }) => owner));
  return (table, row) => {
    if (table === "store_usage") {
      const orphanedBytes = scopes.reduce(
        (sum, { plugin, bytes }) => plugin === row.plugin ? sum + bytes : sum,
        0,
      );
      return { ...row, bytes: Number(row.bytes) - orphanedBytes };
    }
    const isOrphaned = (table === "store_scopes" || table === "store_records") &&
      removedOwners.has(row.owner);
    return isOrphaned ? undefined : row;
  };
}
