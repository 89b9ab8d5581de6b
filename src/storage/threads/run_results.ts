/**
 * The `ending` column of `threads`: the outcomes of a thread's most recent runs. A client on another replica polls,
 * so it may need a run's outcome after later runs have started.
 */
import type { RunResult } from "../../protocol/http/threads.ts";

export const MAX_ARCHIVED_RESULTS = 16;

export type ArchivedResult = RunResult & { run_id: string };

/** Without `run_id`, the top-level status is that of the run in the row's `run_id` column. */
type ResultsColumn = RunResult & { run_id?: string; archived?: ArchivedResult[] };

export interface RunResults {
  /** The outcome of the current or last run; `null` if it has not ended, or its replica died. */
  result: RunResult | null;
  /** The outcomes of the runs before it, oldest first. A run whose replica died has no entry. */
  archivedResults: ArchivedResult[];
}

/** An assignment for the `UPDATE` that replaces `run_id`. It adds the previous `run_id` to that run's outcome. */
export const ARCHIVE_RESULT_SQL = `ending = CASE WHEN ending LIKE '{"run_id"%' THEN ending
  ELSE '{"run_id":"' || run_id || '",' || substr(ending, 2) END`;

export function parseRunResults(column: string | null): RunResults {
  if (column === null) return { result: null, archivedResults: [] };
  const { run_id, archived = [], ...result }: ResultsColumn = JSON.parse(column);
  if (run_id === undefined) return { result, archivedResults: archived };
  return { result: null, archivedResults: [...archived, { run_id, ...result }].slice(-MAX_ARCHIVED_RESULTS) };
}

export function serializeRunResults(result: RunResult, archived: ArchivedResult[]): string {
  return JSON.stringify({ ...result, archived } satisfies ResultsColumn);
}
