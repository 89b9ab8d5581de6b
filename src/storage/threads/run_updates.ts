/**
 * The writes that every run repeats: its lease renewal, and the text so far of its answer. All the runs that are
 * waiting share one transaction.
 */
import { createBatchQueue } from "../../lib/async/batch_queue.ts";
import { buildUnexpiredCondition } from "../accounts/credentials.ts";
import { toUser, type User, type UserRow } from "../accounts/users.ts";
import type { Database, Row, SqlValue } from "../database.ts";
import { buildMultiRowStatements } from "../multi_row.ts";
import { type ApprovalDecision, type Lease, LEASE_DURATION_MS, toJson } from "./lease.ts";
import type { StoredThread } from "./threads.ts";

const MAX_BATCH_SIZE = 500;

/** What other replicas and commands have stored for a run. */
export interface Renewal {
  isCancelling: boolean;
  decisions: ApprovalDecision[];
  owner: User;
  isTokenRevoked: boolean;
}

export interface RunUpdates {
  /** Has no effect after `lease` was lost. A run must wait for the result before its next write. */
  savePartial(lease: Lease, partial: StoredThread["partial"]): Promise<unknown>;
  /** Resolves to `undefined` after the thread has been deleted or taken over. `tokenId` started the run. */
  renewLease(lease: Lease, wait: StoredThread["wait"], tokenId?: string): Promise<Renewal | undefined>;
}

interface Update {
  kind: "partial" | "renewal";
  lease: Lease;
  json: SqlValue;
  tokenId?: string;
}

/** In each statement, the first two columns of `input` are the thread's ID and the lease's token. */
const IS_LEASED = "threads.id = column1 AND lease = column2";

const buildPartialSql = (values: string) =>
  `UPDATE threads SET partial = column3, model_wait = NULL FROM (${values}) AS input WHERE ${IS_LEASED}`;
const buildRenewalSql = (values: string) =>
  `UPDATE threads SET model_wait = column3, lease_until = column4 FROM (${values}) AS input WHERE ${IS_LEASED}`;
const buildRequestsSql = (values: string) =>
  `SELECT lease, cancelling, users.*, thread_approvals.id AS approval_id, approved,
     (SELECT 1 FROM credentials c WHERE c.id = column3 AND ${buildUnexpiredCondition("column4")}) AS has_token
   FROM (${values}) AS input JOIN threads ON ${IS_LEASED} JOIN users ON users.id = threads.owner
   LEFT JOIN thread_approvals ON thread_id = threads.id AND settled = 0 AND approved IS NOT NULL`;

function toRenewal(rows: Row[], tokenId: string | undefined): Renewal {
  const row = rows[0]!;
  return {
    isCancelling: row.cancelling === 1,
    decisions: rows.filter(({ approval_id }) => approval_id !== null)
      .map(({ approval_id, approved }) => [approval_id as string, approved === 1]),
    owner: toUser(row as unknown as UserRow),
    isTokenRevoked: tokenId !== undefined && row.has_token === null,
  };
}

async function writeUpdates(db: Database, updates: Update[]): Promise<(Renewal | undefined)[]> {
  const { partial: partials = [], renewal: renewals = [] } = Object.groupBy(updates, ({ kind }) => kind);
  const now = Date.now();
  const buildStatements = (
    selected: Update[],
    buildSql: (values: string) => string,
    getColumns: (update: Update) => SqlValue[],
  ) =>
    buildMultiRowStatements(
      selected.map((update) => [update.lease.threadId, update.lease.token, ...getColumns(update)]),
      buildSql,
    );
  const result = await db.write([
    ...buildStatements(partials, buildPartialSql, ({ json }) => [json]),
    ...buildStatements(renewals, buildRenewalSql, ({ json }) => [json, now + LEASE_DURATION_MS]),
    ...buildStatements(renewals, buildRequestsSql, ({ tokenId = "" }) => [tokenId, now]),
  ]);
  const rowsByToken = Map.groupBy(result.ok ? result.rows.flat() : [], ({ lease }) => lease);
  return updates.map(({ kind, lease, tokenId }) => {
    const rows = kind === "renewal" ? rowsByToken.get(lease.token) : undefined;
    return rows && toRenewal(rows, tokenId);
  });
}

export function createRunUpdates(db: Database): RunUpdates {
  const enqueueUpdate = createBatchQueue<Update, Renewal | undefined>({
    maxRunning: 1,
    getBatchSize: () => MAX_BATCH_SIZE,
    runBatch: async (updates) =>
      (await writeUpdates(db, updates)).map((value) => ({ status: "fulfilled", value })),
  });
  return {
    savePartial: (lease, partial) => enqueueUpdate({ kind: "partial", lease, json: toJson(partial) }),
    renewLease: (lease, wait, tokenId) =>
      enqueueUpdate({ kind: "renewal", lease, json: toJson(wait), tokenId }),
  };
}
