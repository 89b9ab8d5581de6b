/**
 * A thread that runs SQLite jobs in groups. Deno checks read permission for a Worker's modules, so this one
 * loads nothing from outside its directory.
 */
import type { Row, SqlValue, WriteResult } from "../database.ts";
import { type Connection, openConnection, type SerializedError, serializeError } from "./connection.ts";

/** A statement, whose text is an index into the group's `sqlTexts`. */
export type PackedStatement = [text: number, guard: boolean, ...params: SqlValue[]];
export type JobResult = WriteResult | SerializedError;

export interface JobGroup {
  path: string;
  writes: boolean;
  sqlTexts: string[];
  jobs: PackedStatement[][];
}

function runJob(db: Connection, sqlTexts: string[], statements: PackedStatement[]): JobResult {
  const rows: Row[][] = [];
  try {
    for (const [text, guard, ...params] of statements) {
      const statementRows = db.all(sqlTexts[text]!, params);
      if (guard && statementRows.length === 0) return { ok: false, failedGuard: rows.length };
      rows.push(statementRows);
    }
    return { ok: true, rows };
  } catch (error) {
    // After an outage SQLite may have rolled back the whole group.
    if (serializeError(error).isOutage) throw error;
    return serializeError(error);
  }
}

/** One transaction, and so one sync to disk, for the whole group. A job that fails is rolled back alone. */
function commitGroup(db: Connection, { sqlTexts, jobs }: JobGroup): JobResult[] {
  db.all("BEGIN IMMEDIATE");
  try {
    const results = jobs.map((statements) => {
      db.all("SAVEPOINT job");
      const result = runJob(db, sqlTexts, statements);
      if (!("rows" in result)) db.all("ROLLBACK TO job");
      db.all("RELEASE job");
      return result;
    });
    db.all("COMMIT");
    return results;
  } finally {
    if (db.raw.isTransaction) db.all("ROLLBACK");
  }
}

function serveGroups(): void {
  let db: Connection | undefined;

  function runGroup(group: JobGroup): JobResult[] {
    try {
      db ??= openConnection(group.path);
      return group.writes
        ? commitGroup(db, group)
        : group.jobs.map((job) => runJob(db!, group.sqlTexts, job));
    } catch (error) {
      return group.jobs.map(() => serializeError(error));
    }
  }

  self.onmessage = ({ data }: MessageEvent<string>) => {
    const group: JobGroup | null = JSON.parse(data);
    if (group === null) db?.raw.close();
    self.postMessage(JSON.stringify(group ? runGroup(group) : []));
  };
}

serveGroups();
