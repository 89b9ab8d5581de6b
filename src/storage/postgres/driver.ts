import { createBatchQueue } from "../../lib/async/batch_queue.ts";
import { createQueue } from "../../lib/async/queue.ts";
import { type Row, type SqlValue, type Statement, StorageUnavailableError } from "../database.ts";
import type { Driver } from "../driver.ts";
import { buildQuery, runQuery } from "./client.ts";
import { createPool, MAX_CONNECTIONS } from "./pool.ts";
import { createTransactionRunner } from "./session.ts";
import { writeWithRetry } from "./write.ts";

/** Small, because one row may contain megabytes. */
const MAX_BATCH_READS = 32;

/** Reads have a pool of their own, so that writers waiting for a lock cannot use up their connections. */
export function openPostgres(url: string, timeoutSeconds: number): Driver {
  const readers = createPool(url, timeoutSeconds);
  const writers = createPool(url, timeoutSeconds);
  const read = <Result>(text: string, params: SqlValue[]) =>
    readers.withConnection((sql) => runQuery<Result>(sql, text, params));

  async function readFirstRows(statements: Statement[]): Promise<PromiseSettledResult<Row | undefined>[]> {
    try {
      const results = await readers.withConnection((sql) =>
        sql.batch(statements.map(({ sql: text, params }) => buildQuery(sql, text, params)))
      );
      return results.map((rows) => ({ status: "fulfilled", value: rows[0] }));
    } catch (error) {
      if (statements.length === 1 || error instanceof StorageUnavailableError) throw error;
      // One statement's error fails its whole batch.
      return Promise.allSettled(statements.map(async ({ sql, params }) => (await read<Row>(sql, params))[0]));
    }
  }

  const enqueueScan = createQueue(1);
  const readOne = createBatchQueue({
    maxRunning: MAX_CONNECTIONS,
    getBatchSize: () => MAX_BATCH_READS,
    runBatch: readFirstRows,
  });

  return {
    read,
    scan: <Result>(sql: string, params: SqlValue[]) => enqueueScan(() => read<Result>(sql, params)),
    readOne: <Result>(sql: string, params: SqlValue[]) =>
      readOne({ sql, params }) as Promise<Result | undefined>,
    write: (statements) => writers.withConnection((sql) => writeWithRetry(sql, statements)),
    transaction: createTransactionRunner(url),
    async close() {
      await Promise.all([readers.close(), writers.close()]);
    },
  };
}
