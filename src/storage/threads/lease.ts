/**
 * An exclusive write lock on a thread, for one run on one replica. Clocks determine only when a lease may be taken
 * over: every write checks the lease's token, so a replica that lost its lease cannot write.
 */
import type { Approval, RunResult } from "../../protocol/http/threads.ts";
import type { Database, Row, Statement } from "../database.ts";
import {
  ARCHIVE_RESULT_SQL,
  type ArchivedResult,
  parseRunResults,
  serializeRunResults,
} from "./run_results.ts";
import { parseMessageRows } from "./message_rows.ts";
import type { UserTurn } from "./message_index.ts";
import { deleteMessages, insertMessages, type MessageEntry } from "./message_writes.ts";
import { WINDOW_START_SQL } from "./summaries.ts";
import type { StoredThread } from "./threads.ts";
import { archiveTurn } from "./versions.ts";

/** How long a thread stays locked after its replica has died. */
export const LEASE_DURATION_MS = 4000;

/** Entries that replace those from index `from` on. Stored as JSON in a pause. */
export interface MessageSplice {
  from: number;
  entries: MessageEntry[];
}

export interface StoredApproval extends Approval {
  /** The ID of the model's call, which middleware may have rewritten into `call`. */
  callId: string;
  /** Orders a run's approvals. */
  seq: number;
}

export type ApprovalDecision = [approvalId: string, approved: boolean];

/** One atomic change to a thread. */
export interface ThreadChange {
  messages?: MessageSplice & { rewritten: boolean; title?: string };
  approvalRequest?: StoredApproval;
  /** Closes the approval, before the run acts on the decision. */
  approvalDecision?: ApprovalDecision;
  /** The state from which another process resumes the run. Without it, the thread is not paused. */
  pause?: unknown;
  /** The text so far of the answer that is being streamed. */
  partial?: StoredThread["partial"];
  /** Releases the lease and stores the run's result. `null` leaves the run unfinished. */
  release?: RunResult | null;
}

export interface Lease {
  readonly threadId: string;
  readonly token: string;
  /** Resolves to the thread's title, or to `undefined` after the thread has been deleted or taken over. */
  write(change: ThreadChange): Promise<string | undefined>;
}

export interface ThreadClaim {
  lease: Lease;
  title: string;
  /** The messages from the last summary on. */
  entries: MessageEntry[];
  /** The index of the first of `entries` in the thread. */
  offset: number;
  pause: unknown;
  approvals: StoredApproval[];
}

/** What the request that starts a run changes in the thread, atomically with the claim. */
export interface RunStart {
  /** The thread as the request read it. The claim fails if it has had another run or rewrite since. */
  thread: Pick<StoredThread, "runId" | "rewrites">;
  selection: Pick<StoredThread, "agent" | "model">;
  replacedTurn?: UserTurn;
}

const TITLE_COLUMN = "COALESCE(given_title, derived_title) AS title";
export const toJson = (value: unknown) =>
  value === undefined || value === null ? null : JSON.stringify(value);
const fromJson = (text: Row[string] | undefined) => typeof text === "string" ? JSON.parse(text) : undefined;

function createStatements(
  id: string,
  token: string,
  change: ThreadChange,
  archived: ArchivedResult[],
): Statement[] {
  const { messages, approvalRequest, approvalDecision, pause, release } = change;
  const inserts = messages && insertMessages(id, messages.from, messages.entries);
  const statements: Statement[] = [{
    sql:
      `UPDATE threads SET updated_at = COALESCE($3, updated_at), derived_title = COALESCE($4, derived_title),
          message_bytes = message_bytes + $5, pause = $6, partial = $7, model_wait = NULL
          WHERE id = $1 AND lease = $2 RETURNING ${TITLE_COLUMN}`,
    params: [
      id,
      token,
      messages ? Date.now() : null,
      toJson(messages?.title),
      inserts?.byteCount ?? 0,
      toJson(pause),
      toJson(change.partial),
    ],
    guard: true,
  }];
  const addStatement = (sql: string, ...params: Statement["params"]) =>
    statements.push({ sql, params: [id, ...params] });
  if (messages?.rewritten) statements.push(...deleteMessages(id, messages.from));
  for (const statement of inserts?.statements ?? []) statements.push(statement);
  if (approvalRequest) {
    addStatement(
      "INSERT INTO thread_approvals (thread_id, id, seq, call_id, shown) VALUES ($1, $2, $3, $4, $5)",
      approvalRequest.approval_id,
      approvalRequest.seq,
      toJson(approvalRequest.callId),
      toJson(approvalRequest.call),
    );
  }
  if (approvalDecision) {
    const [approvalId, approved] = approvalDecision;
    addStatement(
      "UPDATE thread_approvals SET settled = 1, approved = $3 WHERE thread_id = $1 AND id = $2",
      approvalId,
      Number(approved),
    );
  }
  if (release !== undefined) {
    addStatement(
      "UPDATE threads SET lease = NULL, lease_until = 0, ending = COALESCE($2, ending) WHERE id = $1",
      release && serializeRunResults(release, archived),
    );
  }
  return statements;
}

function createLease(db: Database, id: string, token: string, archived: ArchivedResult[]): Lease {
  return {
    threadId: id,
    token,
    async write(change) {
      const result = await db.write(createStatements(id, token, change, archived));
      return result.ok ? fromJson(result.rows[0]![0]!.title) : undefined;
    },
  };
}

function createStartStatements(id: string, { thread, selection, replacedTurn }: RunStart): Statement[] {
  return [{
    sql: `UPDATE threads SET agent = $4, model = $5
          WHERE id = $1 AND COALESCE(run_id, '') = $2 AND rewrites = $3 RETURNING id`,
    params: [id, thread.runId ?? "", thread.rewrites, toJson(selection.agent), toJson(selection.model)],
    guard: true,
  }, ...replacedTurn ? archiveTurn(id, replacedTurn) : []];
}

/** Leases and reads a thread that is not leased. A paused thread can be leased only to resume the same run. */
export async function claimThread(
  db: Database,
  id: string,
  runId: string,
  purpose: "start" | "resume",
  start?: RunStart,
): Promise<ThreadClaim | undefined> {
  const [token, now] = [crypto.randomUUID(), Date.now()];
  const result = await db.write([
    ...start ? createStartStatements(id, start) : [],
    {
      sql: `UPDATE threads SET run_id = $2, lease = $3, lease_until = $4, cancelling = 0, partial = NULL,
            model_wait = NULL, ${ARCHIVE_RESULT_SQL}
            WHERE id = $1 AND lease_until <= $5
            AND ${purpose === "start" ? "pause IS NULL" : "pause IS NOT NULL AND run_id = $2"}
            RETURNING ${TITLE_COLUMN}, pause, ending`,
      params: [id, runId, token, now + LEASE_DURATION_MS, now],
      guard: true,
    },
    {
      sql: `SELECT seq, message, reasoning FROM thread_messages
            WHERE thread_id = $1 AND seq >= ${WINDOW_START_SQL} ORDER BY seq`,
      params: [id],
    },
    {
      sql: purpose === "start"
        ? "DELETE FROM thread_approvals WHERE thread_id = $1"
        : `UPDATE thread_approvals SET approved = NULL WHERE thread_id = $1 AND settled = 0
           RETURNING id, seq, call_id, shown`,
      params: [id],
    },
  ]);
  if (!result.ok) return;
  const [[thread], messages, approvals] = result.rows.slice(-3) as [[Row], Row[], Row[]];
  return {
    lease: createLease(db, id, token, parseRunResults(thread.ending as string | null).archivedResults),
    title: fromJson(thread.title),
    pause: fromJson(thread.pause),
    entries: parseMessageRows(messages).map((message, index) => ({
      message,
      reasoning: fromJson(messages[index]!.reasoning),
    })),
    offset: messages[0]?.seq as number | undefined ?? 0,
    approvals: approvals.map((row) => ({
      approval_id: row.id as string,
      seq: row.seq as number,
      callId: fromJson(row.call_id),
      call: fromJson(row.shown),
    })).sort((a, b) => a.seq - b.seq),
  };
}
