/**
 * A backup is JSON lines in gzip, whose checksum detects corruption. The first line is `{ format, schema }`, with an
 * optional `origins`. Each table is a line `{ table, columns }` and then an array for each row. The last line is
 * `{ end: true }`.
 */
import { Buffer } from "node:buffer";
import { pipeline } from "node:stream";
import { constants, createGunzip, createGzip } from "node:zlib";
import { isObject } from "../../lib/json/parse.ts";
import { MIB } from "../../lib/units.ts";
import type { SqlValue } from "../database.ts";

/** The source of the package that wrote each plugin's data, by plugin name. */
export type PluginOrigins = Record<string, string>;

const FORMAT = "bulkhead-backup";
const CHUNK_LENGTH = MIB / 16;
/** Well above the largest row, which is one frame's text escaped again. */
const MAX_LINE_BYTES = 128 * MIB;
const LINE_FEED = 10;

export type BackupEntry =
  | { schema: number; origins?: PluginOrigins }
  | { table: string; columns: string[] }
  | SqlValue[];

/** A failure in any stage ends the last one with that error, so the callback has nothing to do. */
const ignoreError = () => {};

/** The first of `entries` must be `{ schema }`. */
export function encodeBackup(
  entries: AsyncIterable<BackupEntry> | Iterable<BackupEntry>,
): AsyncIterable<Uint8Array> {
  async function* serializeEntries(): AsyncGenerator<string> {
    let chunk = "";
    for await (const entry of entries) {
      chunk += JSON.stringify("schema" in entry ? { format: FORMAT, ...entry } : entry) + "\n";
      if (chunk.length < CHUNK_LENGTH) continue;
      yield chunk;
      chunk = "";
    }
    yield chunk + JSON.stringify({ end: true }) + "\n";
  }
  return pipeline(serializeEntries(), createGzip({ level: constants.Z_BEST_SPEED }), ignoreError);
}

function createCorruptionError(reason: string): Error {
  return new Error(`The file is damaged, or is not a Bulkhead backup (${reason}).`);
}

async function* decompressBytes(
  bytes: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
): AsyncGenerator<Buffer> {
  try {
    yield* pipeline(bytes, createGunzip({ chunkSize: CHUNK_LENGTH }), ignoreError);
  } catch (error) {
    const { code, message } = error as Error & { code?: string };
    throw code?.startsWith("Z_") ? createCorruptionError(message) : error;
  }
}

async function* parseLines(chunks: AsyncIterable<Buffer>): AsyncGenerator<unknown> {
  let pieces: Buffer[] = [];
  let length = 0;
  for await (let chunk of chunks) {
    for (let end; (end = chunk.indexOf(LINE_FEED)) !== -1; chunk = chunk.subarray(end + 1)) {
      const line = Buffer.concat([...pieces, chunk.subarray(0, end)]).toString();
      pieces = [];
      length = 0;
      yield parseLine(line);
    }
    pieces.push(chunk);
    length += chunk.length;
    if (length > MAX_LINE_BYTES) {
      throw createCorruptionError(`a line is too long: the limit is ${MAX_LINE_BYTES} bytes`);
    }
  }
  if (length > 0) throw createCorruptionError("its last line is truncated");
}

function parseLine(line: string): unknown {
  try {
    return JSON.parse(line);
  } catch {
    // The parser's own message would quote the data.
    throw createCorruptionError("a line is not JSON");
  }
}

const isText = (value: unknown): value is string =>
  typeof value === "string" && value.isWellFormed() && !value.includes("\0");
const isSqlValue = (value: unknown) => value === null || Number.isSafeInteger(value) || isText(value);

function parseOrigins(origins: unknown): PluginOrigins {
  if (isObject(origins) && Object.values(origins).every(isText)) return origins as PluginOrigins;
  throw createCorruptionError('"origins" in its header is not an object of strings');
}

/** Yields `{ schema }` first. The file is valid only if iteration completes without an error. */
export async function* decodeBackup(
  bytes: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
): AsyncGenerator<BackupEntry, void> {
  let lineNumber = 0;
  let columnCount: number | undefined;
  let hasEnded = false;
  for await (const line of parseLines(decompressBytes(bytes))) {
    const { format, schema, origins, table, columns, end } = isObject(line)
      ? line
      : {} as Record<string, unknown>;
    if (hasEnded) throw createCorruptionError("it has data after the end marker");
    if (++lineNumber === 1) {
      if (format !== FORMAT || !Number.isSafeInteger(schema) || Number(schema) < 1) {
        throw createCorruptionError("it has no header");
      }
      yield { schema: Number(schema), ...origins !== undefined && { origins: parseOrigins(origins) } };
    } else if (Array.isArray(line) && line.length === columnCount && line.every(isSqlValue)) {
      yield line;
    } else if (isText(table) && Array.isArray(columns) && columns.every(isText)) {
      columnCount = columns.length;
      yield { table, columns };
    } else if (end === true) {
      hasEnded = true;
    } else {
      throw createCorruptionError(
        `line ${lineNumber} is not a table header, a row of that table or the end marker`,
      );
    }
  }
  if (!hasEnded) throw createCorruptionError("the end marker is missing");
}
