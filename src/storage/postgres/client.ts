import postgres, { type ISql, type PendingQuery, type Sql } from "postgres";
import { getErrorMessage } from "../../lib/errors.ts";
import { type Row, type SqlValue, StorageCorruptError, StorageUnavailableError } from "../database.ts";

const CONNECT_TIMEOUT_SECONDS = 5;
const RECONNECT_DELAY_SECONDS = 0.1;
const [BOOLEAN, BIGINT, TEXT, NUMERIC] = [16, 20, 25, 1700];
/** SQLSTATEs for: connection, read-only standby, idle timeout, login, no such database, resources, shutdown, disk. */
const OUTAGE_STATES = /^(08|25006|25P03|28|3D|53|57|58)/;
/** The SQLSTATEs `data_corrupted` and `index_corrupted`. */
const CORRUPTION_STATES = /^XX00[12]$/;

/** A pool of connections, opened as needed. Values have the same types as on SQLite. */
export function createClient(url: string, options: { max: number; query_timeout?: number }): Sql {
  // The library would parse parts of such a password as a host and a database, and quote them in errors.
  if (/:\/\/[^/?]*[/?].*@/s.test(url)) {
    throw new Error(
      'storage.url has an "@" after a "/" or "?". In a password, write these as %40, %2F and %3F.',
    );
  }
  return postgres(url, {
    ...options,
    // As psql does. The option would override the URL's `sslmode`, or the mode that a certificate file implies.
    ssl: /[?&]ssl(mode|rootcert|cert|key)?=/.test(url) ? undefined : "prefer",
    // A pooler in transaction mode keeps no prepared statement, and may split pipelined queries between sessions.
    prepare: false,
    max_pipeline: 1,
    connect_timeout: CONNECT_TIMEOUT_SECONDS,
    backoff: () => RECONNECT_DELAY_SECONDS,
    fetch_types: false,
    onnotice: () => {},
    // With a custom serializer, the library would spend a round trip on describing each query that has a null.
    types: {
      integer: { from: [BIGINT, NUMERIC], parse: Number },
      flag: { from: [BOOLEAN], parse: (text: string) => Number(text === "t") },
    },
  }) as Sql;
}

export function getSqlState(error: unknown): string | undefined {
  return error instanceof postgres.PostgresError ? error.code : undefined;
}

export function createUnavailableError(reason: string): StorageUnavailableError {
  return new StorageUnavailableError(`PostgreSQL is unavailable: ${reason}`);
}

/** Rethrows a statement's own error unchanged, and any other as corruption or an outage. */
export function rethrowDriverError(error: unknown): never {
  const state = getSqlState(error);
  if (state !== undefined && CORRUPTION_STATES.test(state)) {
    throw new StorageCorruptError(`PostgreSQL reports corruption: ${getErrorMessage(error)}`);
  }
  if (state !== undefined && !OUTAGE_STATES.test(state)) throw error;
  // A host with several addresses fails with one error for each.
  throw createUnavailableError(getErrorMessage(error instanceof AggregateError ? error.errors[0] : error));
}

/** Each parameter states its type, so the query needs no round trip in which the server describes it. */
export function buildQuery(sql: ISql, text: string, params: SqlValue[] = []): PendingQuery<Row[]> {
  const typedParams = params.map((value) =>
    value === null ? null : sql.typed(value, typeof value === "number" ? BIGINT : TEXT)
  );
  return sql.unsafe<Row[]>(text, typedParams);
}

export async function runQuery<Result = Row>(
  sql: ISql,
  text: string,
  params?: SqlValue[],
): Promise<Result[]> {
  return [...await buildQuery(sql, text, params)] as Result[];
}
