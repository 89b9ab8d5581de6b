/** Tracks whether the database accepts writes, and rejects them all once it has reported corruption. */
import { randomBytes } from "node:crypto";
import { MIB } from "../lib/units.ts";
import {
  type Database,
  type SqlValue,
  type Statement,
  StorageCorruptError,
  StorageUnavailableError,
} from "./database.ts";

export interface MonitoredDatabase extends Database {
  /** Rejects with `StorageUnavailableError` unless both reads and writes work. */
  checkHealth(): Promise<void>;
}

/** `checkHealth` serves unauthenticated requests, so they share one probe write per interval. */
const PROBE_INTERVAL_MS = 1000;
/** On a full disk a small write can still fit in allocated pages, so it is no evidence of recovery. */
const RECOVERY_MARGIN_BYTES = MIB;
const MAX_PROBE_BYTES = 16 * MIB;

/** Inserts and deletes a row of about `byteCount` incompressible bytes, in a table that every schema has. */
function createProbeStatements(byteCount: number): Statement[] {
  const name = `probe-${crypto.randomUUID()}`;
  const padding = randomBytes(Math.ceil(byteCount / 2)).toString("hex");
  return [
    { sql: "INSERT INTO signing_keys (name, secret) VALUES ($1, $2)", params: [name, padding] },
    { sql: "DELETE FROM signing_keys WHERE name = $1", params: [name] },
  ];
}

function estimateByteCount(statements: Statement[]): number {
  return statements.flatMap(({ params }) => params).reduce<number>(
    (sum, value) => sum + `${value}`.length,
    0,
  );
}

/** Wraps `db`. `onCorruption` is called once, with the first report of corruption from any read or write. */
export function monitorDatabase(
  db: Database,
  onCorruption: (error: StorageCorruptError) => void,
): MonitoredDatabase {
  let corruption: StorageCorruptError | undefined;
  /** The latest failed write, until a probe of `probeBytes` that started after it succeeds. */
  let writeFailure: { error: StorageUnavailableError; probeBytes: number } | undefined;
  let latestProbe = Promise.resolve();
  let nextProbeAt = 0;

  function recordCorruption(error: unknown): never {
    if (error instanceof StorageCorruptError && !corruption) onCorruption(corruption = error);
    throw error;
  }

  function recordWriteFailure(error: unknown, byteCount: number): never {
    if (error instanceof StorageUnavailableError) {
      const requiredBytes = Math.min(byteCount + RECOVERY_MARGIN_BYTES, MAX_PROBE_BYTES);
      writeFailure = { error, probeBytes: Math.max(requiredBytes, writeFailure?.probeBytes ?? 0) };
    }
    recordCorruption(error);
  }

  async function probeWrites(): Promise<void> {
    const earlierFailure = writeFailure;
    nextProbeAt = Infinity;
    try {
      await db.write(createProbeStatements(earlierFailure?.probeBytes ?? 0));
      if (writeFailure === earlierFailure) writeFailure = undefined;
    } catch (error) {
      recordWriteFailure(error, 0);
    } finally {
      nextProbeAt = performance.now() + PROBE_INTERVAL_MS;
    }
  }

  return {
    read: <Result>(sql: string, params: SqlValue[]) => db.read<Result>(sql, params).catch(recordCorruption),
    scan: <Result>(sql: string, params: SqlValue[]) => db.scan<Result>(sql, params).catch(recordCorruption),
    readOne: <Result>(sql: string, params: SqlValue[]) =>
      db.readOne<Result>(sql, params).catch(recordCorruption),
    write(statements) {
      if (corruption) return Promise.reject(corruption);
      return db.write(statements).then(
        // Corruption may have been reported while this write was in flight.
        (result) => corruption ? Promise.reject(corruption) : result,
        (error) => recordWriteFailure(error, estimateByteCount(statements)),
      );
    },
    async checkHealth() {
      await db.readOne("SELECT 1", []).catch(recordCorruption);
      if (!corruption && performance.now() >= nextProbeAt) latestProbe = probeWrites();
      await latestProbe;
      const error = corruption ?? writeFailure?.error;
      if (error) throw error;
    },
    close: () => db.close(),
  };
}
