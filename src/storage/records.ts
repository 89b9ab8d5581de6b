/** The tables behind `store` and `sharedStore`. */
import type { RecordStore, StoredValue } from "../protocol/store/records.ts";
import type { Database, Statement } from "./database.ts";
import { createCommitQueue } from "./record_commits.ts";
import { listRecords } from "./record_pages.ts";

/** `owner` is a user's id, or "" for the plugin's shared store. */
export interface RecordScope {
  plugin: string;
  owner: string;
}

const GET = "SELECT json, version FROM store_records WHERE plugin = $1 AND owner = $2 AND key = $3";

/** Returns a function that gives the records of one owner. Their concurrent commits share transactions. */
export function openPluginRecords(
  db: Database,
  plugin: string,
  quotaBytes: number,
): (owner: string) => RecordStore {
  const enqueueCommit = createCommitQueue(db, plugin, Math.floor(quotaBytes));
  return (owner) => ({
    get: (key) => db.readOne<StoredValue>(GET, [plugin, owner, key]),
    list: (query) => listRecords(db, { plugin, owner }, query),
    commit: (commit) => enqueueCommit({ ...commit, owner }),
  });
}

/** Whether a plugin has stored anything. */
export async function hasRecords(db: Database, plugin: string): Promise<boolean> {
  return await db.readOne("SELECT 1 FROM store_records WHERE plugin = $1 LIMIT 1", [plugin]) !== undefined;
}

/** Returns the ids of the users who have a record in a plugin's store. */
export async function listRecordOwners(db: Database, plugin: string): Promise<string[]> {
  const sql = `SELECT owner FROM store_scopes s WHERE plugin = $1 AND owner <> ''
    AND EXISTS (SELECT 1 FROM store_records r WHERE r.plugin = s.plugin AND r.owner = s.owner) ORDER BY owner`;
  return (await db.read<{ owner: string }>(sql, [plugin])).map(({ owner }) => owner);
}

/** Deletes all that a plugin has stored, its webhook URLs and the state of its schedules. */
export async function purgePlugin(db: Database, plugin: string): Promise<void> {
  await db.write(
    [
      "UPDATE store_usage SET bytes = 0 WHERE plugin = $1",
      "UPDATE store_scopes SET version = version + 1 WHERE plugin = $1",
      "DELETE FROM store_records WHERE plugin = $1",
      "DELETE FROM webhooks WHERE plugin = $1",
      "DELETE FROM schedules WHERE plugin = $1",
    ].map((sql) => ({ sql, params: [plugin] })),
  );
}

/** Statements that delete what every plugin has stored for a user, for the batch that removes the account. */
export function buildPurgeOwnerStatements(owner: string): Statement[] {
  const ownerPlugins = "plugin IN (SELECT plugin FROM store_scopes WHERE owner = $1)";
  return [
    // Takes the locks in the same order as a commit.
    `UPDATE store_usage SET growth = 0 WHERE ${ownerPlugins}`,
    "UPDATE store_scopes SET version = version + 1 WHERE owner = $1",
    `UPDATE store_usage SET bytes = bytes - (
      SELECT COALESCE(SUM(bytes), 0) FROM store_records WHERE plugin = store_usage.plugin AND owner = $1
    ) WHERE ${ownerPlugins}`,
    `DELETE FROM store_records WHERE ${ownerPlugins} AND owner = $1`,
    "DELETE FROM store_scopes WHERE owner = $1",
  ].map((sql) => ({ sql, params: [owner] }));
}
