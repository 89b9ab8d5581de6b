/** The queries on threads that need no lease. A run writes through `lease.ts`. */
import { foldForSearch } from "../../lib/text/search_folding.ts";
import type { RunState } from "../../protocol/http/run_state.ts";
import type { Approval, ModelWait, ThreadStatus } from "../../protocol/http/threads.ts";
import type { Message } from "../../sdk/types/messages.ts";
import { lockUser } from "../accounts/user_lock.ts";
import type { Database, Statement } from "../database.ts";
import { parseMessageRows } from "./message_rows.ts";
import { MESSAGE_BYTES_SQL } from "./message_writes.ts";
import { parseRunResults, type RunResults } from "./run_results.ts";
import { findPageStart, WINDOW_START_SQL } from "./summaries.ts";

export interface ThreadMetadata {
  id: string;
  title: string;
  createdAt: number;
  updatedAt: number;
  /** When the lease expires unless it is renewed, in epoch milliseconds. 0 after its release. */
  leaseUntil: number;
  /** The run waits for approvals, whether or not the thread is leased. */
  paused: boolean;
}

export interface StoredThread extends ThreadMetadata, RunResults {
  /** Incremented by every change to the messages other than an append. */
  rewrites: number;
  /** The current or last run. */
  runId: string | null;
  partial: RunState["partial"];
  wait: ModelWait | null;
  /** What the last request for the model selected. `model` is `null` for the agent's own. */
  agent: string;
  model: string | null;
}

export interface MetadataRow {
  id: string;
  title: string;
  created_at: number;
  updated_at: number;
  lease_until: number;
  paused: number;
}

interface ThreadRow extends MetadataRow {
  rewrites: number;
  run_id: string | null;
  partial: string | null;
  model_wait: string | null;
  ending: string | null;
  agent: string;
  model: string | null;
}

export const METADATA_COLUMNS = `id, COALESCE(given_title, derived_title) AS title, created_at, updated_at,
  lease_until, pause IS NOT NULL AS paused`;

export function toThreadMetadata(row: MetadataRow): ThreadMetadata {
  return {
    id: row.id,
    title: JSON.parse(row.title),
    createdAt: row.created_at,
    updatedAt: row.updated_at,
    leaseUntil: row.lease_until,
    paused: row.paused === 1,
  };
}

export function isLeased(thread: ThreadMetadata): boolean {
  return thread.leaseUntil > Date.now();
}

export function getThreadStatus(thread: ThreadMetadata): ThreadStatus {
  return thread.paused ? "waiting" : isLeased(thread) ? "running" : "idle";
}

/** Resolves to `undefined` if the user `owner` has been removed. */
export async function createThread(db: Database, owner: string): Promise<ThreadMetadata | undefined> {
  const [id, now] = [crypto.randomUUID(), Date.now()];
  const { ok } = await db.write([lockUser(owner), {
    sql: "INSERT INTO threads (id, owner, created_at, updated_at) VALUES ($1, $2, $3, $3)",
    params: [id, owner, now],
  }]);
  return ok ? { id, title: "", createdAt: now, updatedAt: now, leaseUntil: 0, paused: false } : undefined;
}

export async function findThread(db: Database, owner: string, id: string): Promise<StoredThread | undefined> {
  const row = await db.readOne<ThreadRow>(
    `SELECT ${METADATA_COLUMNS}, rewrites, run_id, partial, model_wait, ending, agent, model
     FROM threads WHERE id = $1 AND owner = $2`,
    [id, owner],
  );
  return row && {
    ...toThreadMetadata(row),
    rewrites: row.rewrites,
    runId: row.run_id,
    agent: JSON.parse(row.agent),
    model: JSON.parse(row.model ?? "null"),
    wait: JSON.parse(row.model_wait ?? "null"),
    partial: JSON.parse(row.partial ?? "null"),
    ...parseRunResults(row.ending),
  };
}

/** The state that a paused run stored for its resumption, or `undefined` if the thread is not paused. */
export async function readPause(db: Database, id: string): Promise<unknown> {
  const sql = "SELECT pause FROM threads WHERE id = $1 AND pause IS NOT NULL";
  const [row] = await db.read<{ pause: string }>(sql, [id]);
  return row && JSON.parse(row.pause);
}

export async function renameThread(db: Database, id: string, title: string): Promise<void> {
  await db.write([{
    sql: "UPDATE threads SET given_title = $2, search_title = $3 WHERE id = $1",
    params: [id, JSON.stringify(title), foldForSearch(title)],
  }]);
}

/**
 * Ends the leases of the threads whose `column` is `value`. Commit it before a long deletion: a replica renews its
 * leases in one statement, which would wait for the deleted row of any thread that still has its lease.
 */
export function buildLeaseRevocation(column: "id" | "owner", value: string): Statement {
  return {
    sql: `UPDATE threads SET lease = NULL WHERE ${column} = $1 AND lease IS NOT NULL`,
    params: [value],
  };
}

export async function deleteThread(db: Database, id: string): Promise<void> {
  await db.write([buildLeaseRevocation("id", id)]);
  await db.write([{ sql: "DELETE FROM threads WHERE id = $1", params: [id] }]);
}

export async function readMessages(
  db: Database,
  id: string,
  from = 0,
  end = Number.MAX_SAFE_INTEGER,
): Promise<Message[]> {
  const rows = await db.read<{ message: string }>(
    "SELECT message FROM thread_messages WHERE thread_id = $1 AND seq >= $2 AND seq < $3 ORDER BY seq",
    [id, from, end],
  );
  return parseMessageRows(rows);
}

export async function countMessages(db: Database, id: string): Promise<number> {
  const sql = "SELECT COALESCE(MAX(seq) + 1, 0) AS count FROM thread_messages WHERE thread_id = $1";
  return (await db.readOne<{ count: number }>(sql, [id]))!.count;
}

/** The last page of the messages before the index `end`, and the index of its first message. */
export async function readMessagePage(db: Database, id: string, end?: number) {
  const start = await findPageStart(db, id, end);
  return { start, messages: await readMessages(db, id, start, end) };
}

/** The size of the messages that a run reads. */
export async function getThreadBytes(db: Database, id: string): Promise<number> {
  const [row] = await db.read<{ bytes: number | null }>(
    `SELECT ${MESSAGE_BYTES_SQL} AS bytes
     FROM thread_messages WHERE thread_id = $1 AND seq >= ${WINDOW_START_SQL}`,
    [id],
  );
  return row?.bytes ?? 0;
}

/** A decision that no leased run can act on is ignored, so its approval is open again. */
export async function readOpenApprovals(db: Database, thread: StoredThread): Promise<Approval[]> {
  if (!thread.paused) return [];
  const rows = await db.read<{ id: string; shown: string; approved: number | null }>(
    "SELECT id, shown, approved FROM thread_approvals WHERE thread_id = $1 AND settled = 0 ORDER BY seq",
    [thread.id],
  );
  return rows.filter((row) => row.approved === null || !isLeased(thread))
    .map((row) => ({ approval_id: row.id, call: JSON.parse(row.shown) }));
}

export async function wasApproved(db: Database, id: string, approvalId: string): Promise<boolean> {
  const sql = "SELECT id FROM thread_approvals WHERE thread_id = $1 AND id = $2 AND approved = 1";
  return await db.readOne(sql, [id, approvalId]) !== undefined;
}

/** Stores a decision for the run's next heartbeat. Resolves to `false` if the approval already has one. */
export async function saveApprovalDecision(db: Database, id: string, approvalId: string, approved: boolean) {
  const { ok } = await db.write([{
    sql: `UPDATE thread_approvals SET approved = $3
          WHERE thread_id = $1 AND id = $2 AND approved IS NULL RETURNING id`,
    params: [id, approvalId, Number(approved)],
    guard: true,
  }]);
  return ok;
}

/** Sets the flag that the run's next heartbeat reads, on whichever replica it is. */
export async function requestCancel(db: Database, { id, runId }: StoredThread): Promise<void> {
  await db.write([{
    sql: "UPDATE threads SET cancelling = 1 WHERE id = $1 AND run_id = $2",
    params: [id, runId],
  }]);
}
