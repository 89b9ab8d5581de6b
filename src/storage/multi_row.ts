import type { SqlValue, Statement } from "./database.ts";

const MAX_STATEMENT_ROWS = 50;

/** Receives a `VALUES` list, whose columns both databases name `column1`, `column2` and so on. */
type BuildSql = (values: string) => string;

/** Builds one statement over all of `rows`. Its first parameters are `leadingParams`. */
export function buildMultiRowStatement(
  rows: SqlValue[][],
  buildSql: BuildSql,
  leadingParams: SqlValue[] = [],
): Statement {
  let paramCount = leadingParams.length;
  const tuples = rows.map((row) => `(${row.map(() => `$${++paramCount}`)})`);
  return { sql: buildSql(`VALUES ${tuples}`), params: [...leadingParams, ...rows.flat()] };
}

/** Builds the statements that write any number of `rows`. */
export function buildMultiRowStatements(rows: SqlValue[][], buildSql: BuildSql): Statement[] {
  const statements: Statement[] = [];
  for (let start = 0; start < rows.length; start += MAX_STATEMENT_ROWS) {
    statements.push(buildMultiRowStatement(rows.slice(start, start + MAX_STATEMENT_ROWS), buildSql));
  }
  return statements;
}
