/** Commits to a plugin's store. Those that wait for each other share one transaction, with a few statements in all. */
import { Buffer } from "node:buffer";
import { createBatchQueue } from "../lib/async/batch_queue.ts";
import type { Commit, CommitResult } from "../protocol/store/records.ts";
import { lockUser } from "./accounts/user_lock.ts";
import type { Database, SqlValue, Statement } from "./database.ts";
import { buildMultiRowStatement } from "./multi_row.ts";

/** `owner` is a user's id, or "" for the plugin's shared store. */
export type OwnedCommit = Commit & { owner: string };

interface Write {
  owner: string;
  key: string;
  bytes: number;
  json: string | null;
}

/** The most commits in a batch, and rows in a statement. Each count is another SQL text for SQLite to cache. */
const MAX_ROWS = 64;
const SCOPE = "plugin = $1 AND owner = $2";

/** `growth` is what the running transaction has added to `bytes`. */
const LOCK_USAGE = `INSERT INTO store_usage (plugin, bytes, growth) VALUES ($1, 0, 0)
  ON CONFLICT (plugin) DO UPDATE SET growth = 0`;
const CREATE_SCOPE =
  "INSERT INTO store_scopes (plugin, owner, version) VALUES ($1, $2, 0) ON CONFLICT DO NOTHING";
const CHECK_SCOPE = `SELECT 1 FROM store_scopes WHERE ${SCOPE} AND version = $3`;
const CHECK_KEY =
  `SELECT 1 WHERE COALESCE((SELECT version FROM store_records WHERE ${SCOPE} AND key = $3), 0) = $4`;
const DELETE = `DELETE FROM store_records WHERE ${SCOPE} AND key = $3`;
/** `$3` is 1 if a transaction that adds nothing may leave the plugin over its quota. */
const CHECK_QUOTA =
  "SELECT 1 FROM store_usage WHERE plugin = $1 AND (bytes <= $2 OR ($3 = 1 AND growth <= 0))";

/** The last write to each key. */
function mergeWrites(commits: OwnedCommit[]): Write[] {
  const merged = new Map<string, Write>();
  for (const { owner, writes } of commits) {
    for (const [key, json] of writes) {
      const bytes = json === null ? 0 : Buffer.byteLength(key) + Buffer.byteLength(json);
      merged.set(`${owner}\0${key}`, { owner, key, bytes, json });
    }
  }
  return [...merged.values()];
}

function buildWriteStatements(plugin: string, writes: Write[]): Statement[] {
  const addedBytes = writes.reduce((sum, { bytes }) => sum + bytes, 0);
  const statements = [
    buildMultiRowStatement(
      writes.map(({ owner, key }) => [owner, key]),
      (values) =>
        `UPDATE store_usage SET bytes = bytes + delta, growth = growth + delta FROM (
          SELECT $2 - COALESCE(SUM((
            SELECT bytes FROM store_records WHERE plugin = $1 AND owner = column1 AND key = column2
          )), 0) AS delta FROM (${values}) AS input
        ) AS change WHERE plugin = $1`,
      [plugin, addedBytes],
    ),
  ];
  const rows: SqlValue[][] = [];
  for (const { owner, key, bytes, json } of writes) {
    if (json === null) statements.push({ sql: DELETE, params: [plugin, owner, key] });
    else rows.push([owner, key, bytes, json]);
  }
  if (rows.length === 0) return statements;
  // Without a WHERE clause, SQLite would parse ON as part of a join.
  const upsert = buildMultiRowStatement(
    rows,
    (values) =>
      `INSERT INTO store_records (plugin, owner, key, version, bytes, json)
    SELECT $1, column1, column2, (SELECT version FROM store_scopes WHERE plugin = $1 AND owner = column1),
      column3, column4 FROM (${values}) AS input WHERE TRUE
    ON CONFLICT (plugin, owner, key) DO UPDATE
    SET version = excluded.version, bytes = excluded.bytes, json = excluded.json`,
    [plugin],
  );
  return [...statements, upsert];
}

/** Increments the version of each scope in `writtenOwners`, and then checks that those of all `owners` exist. */
function buildScopeStatements(plugin: string, owners: Set<string>, writtenOwners: Set<string>): Statement[] {
  const buildFilter = ({ size }: Set<string>) =>
    `plugin = $1 AND owner IN (${Array.from({ length: size }, (_, index) => `$${index + 2}`)})`;
  const check = {
    sql: `SELECT 1 WHERE (SELECT COUNT(*) FROM store_scopes WHERE ${buildFilter(owners)}) = ${owners.size}`,
    params: [plugin, ...owners],
    guard: true,
  };
  if (writtenOwners.size === 0) return [check];
  const sql = `UPDATE store_scopes SET version = version + 1 WHERE ${buildFilter(writtenOwners)}`;
  return [{ sql, params: [plugin, ...writtenOwners] }, check];
}

/** Every change to a plugin's records first locks its usage row, which keeps the checks and the quota true. */
function buildCommitStatements(plugin: string, quotaBytes: number, commits: OwnedCommit[]) {
  const writes = mergeWrites(commits);
  const writtenOwners = new Set(writes.map(({ owner }) => owner));
  const statements: Statement[] = [
    { sql: LOCK_USAGE, params: [plugin] },
    ...buildScopeStatements(plugin, new Set(commits.map(({ owner }) => owner)), writtenOwners),
  ];
  const scopeCheck = statements.at(-1);
  for (const { owner, reads, listed } of commits) {
    if (listed !== null) {
      const version = listed + Number(writtenOwners.has(owner));
      statements.push({ sql: CHECK_SCOPE, params: [plugin, owner, version], guard: true });
    }
    for (const [key, version] of reads) {
      statements.push({ sql: CHECK_KEY, params: [plugin, owner, key, version], guard: true });
    }
  }
  for (let start = 0; start < writes.length; start += MAX_ROWS) {
    statements.push(...buildWriteStatements(plugin, writes.slice(start, start + MAX_ROWS)));
  }
  if (writes.length > 0) {
    const params = [plugin, quotaBytes, Number(commits.length === 1)];
    statements.push({ sql: CHECK_QUOTA, params, guard: true });
  }
  return { statements, scopeCheck };
}

/** A batch checks all its reads before it writes, so it ends before a commit that read what an earlier one writes. */
function countIndependentCommits(commits: readonly OwnedCommit[]): number {
  const writtenKeys = new Map<string, Set<string>>();
  const dependentIndex = commits.slice(0, MAX_ROWS).findIndex(({ owner, reads, listed, writes }) => {
    const keys = writtenKeys.getOrInsertComputed(owner, () => new Set());
    if (keys.size > 0 && (listed !== null || reads.some(([key]) => keys.has(key)))) return true;
    for (const [key] of writes) keys.add(key);
    return false;
  });
  return dependentIndex === -1 ? MAX_ROWS : dependentIndex;
}

/** `quotaBytes` bounds the keys and values of all the plugin's scopes. A commit that adds nothing always fits. */
export function createCommitQueue(
  db: Database,
  plugin: string,
  quotaBytes: number,
): (commit: OwnedCommit) => Promise<CommitResult> {
  async function commitAlone(commit: OwnedCommit): Promise<CommitResult> {
    const { owner } = commit;
    const { statements, scopeCheck } = buildCommitStatements(plugin, quotaBytes, [commit]);
    let result = await db.write(statements);
    if (!result.ok && statements[result.failedGuard] === scopeCheck) {
      // A user's scope row is created only under a lock on the user, and is deleted with the user. So the row proves
      // that its owner exists, and later commits need no statement on `users`.
      statements.unshift(...owner ? [lockUser(owner)] : [], { sql: CREATE_SCOPE, params: [plugin, owner] });
      result = await db.write(statements);
    }
    if (result.ok) return "committed";
    if (result.failedGuard === 0) {
      throw new Error(`The store commit was refused: user "${owner}" has been removed.`);
    }
    return statements[result.failedGuard]!.sql === CHECK_QUOTA ? "full" : "conflict";
  }

  return createBatchQueue<OwnedCommit, CommitResult>({
    maxRunning: 1,
    getBatchSize: countIndependentCommits,
    async runBatch(commits) {
      if (
        commits.length > 1 &&
        (await db.write(buildCommitStatements(plugin, quotaBytes, commits).statements)).ok
      ) {
        return commits.map(() => ({ status: "fulfilled", value: "committed" }));
      }
      return Promise.allSettled(commits.map(commitAlone));
    },
  });
}
