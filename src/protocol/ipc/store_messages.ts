/**
 * `RecordStore` over IPC, both ends. A message is lines: a JSON envelope, then one stored value a line. Compact
 * JSON holds no line feed, so values cross as they are, with no second layer of escapes.
 */
import { assertCondition } from "../../lib/errors.ts";
import type { Commit, RecordStore } from "../store/records.ts";
import { assertTransactionSize, parseListOptions, validateKey, validateValueSize } from "../store/rules.ts";

export type StoreOperation = keyof RecordStore;

const encodeLines = (envelope: unknown, values: string[] = []) =>
  [JSON.stringify(envelope), ...values].join("\n");

function decodeLines<Envelope>(message: string): [Envelope, string[]] {
  const [envelope, ...values] = message.split("\n");
  return [JSON.parse(envelope!), values];
}

function encodeCommit({ reads, listed, writes }: Commit): string {
  return encodeLines([reads, listed, writes.map(([key]) => key)], writes.map(([, json]) => json ?? ""));
}

/** The sandbox's end. */
export function createRemoteRecordStore(
  sendRequest: (operation: StoreOperation, message: string) => Promise<string>,
): RecordStore {
  return {
    async get(key) {
      const [version, [json]] = decodeLines<number>(await sendRequest("get", encodeLines(key)));
      return json === undefined ? undefined : { json, version };
    },
    async list(query) {
      type Envelope = [keys: string[], cursor: string | null, version: number];
      const [[keys, cursor, version], values] = decodeLines<Envelope>(
        await sendRequest("list", encodeLines(query)),
      );
      return { items: keys.map((key, index) => ({ key, json: values[index]! })), cursor, version };
    },
    async commit(commit) {
      return JSON.parse(await sendRequest("commit", encodeCommit(commit)));
    },
  };
}

function validateVersion(version: unknown): number {
  assertCondition(Number.isSafeInteger(version), "A version must be an integer.");
  return version as number;
}

function parseCommit(message: string): Commit {
  const [envelope, values] = decodeLines<[unknown[][], unknown, unknown[]]>(message);
  const [reads, listed, keys] = envelope;
  // Extra fields would let a sandbox spend the gateway's time on parsing.
  assertCondition(
    envelope.length === 3,
    `Invalid store "commit" request: expected 3 fields, received ${envelope.length}`,
  );
  assertCondition(
    reads.every((read) => Array.isArray(read) && read.length === 2),
    'Invalid store "commit" request: each read must be a key and a version',
  );
  assertTransactionSize(reads.length, keys.length);
  assertCondition(
    new Set(keys).size === keys.length && keys.length === values.length,
    "A commit needs a value for each key.",
  );
  return {
    reads: reads.map(([key, version]) => [validateKey(key), validateVersion(version)]),
    listed: listed === null ? null : validateVersion(listed),
    writes: values.map((json, index) => {
      // Only its own plugin ever parses a value, so the gateway is spared that. PostgreSQL refuses a NUL.
      assertCondition(!validateValueSize(json).includes("\0"), "A value must be JSON.");
      return [validateKey(keys[index]), json || null];
    }),
  };
}

/** The gateway's end: validates a request, and returns a function that executes it. Throws if it is malformed. */
export function parseStoreRequest(
  operation: StoreOperation,
  message: string,
): (records: RecordStore) => Promise<string> {
  switch (operation) {
    case "get": {
      const key = validateKey(JSON.parse(message));
      return async (records) => {
        const record = await records.get(key);
        return record ? encodeLines(record.version, [record.json]) : encodeLines(0);
      };
    }
    case "list": {
      const query = parseListOptions(JSON.parse(message));
      assertCondition(
        encodeLines(query).length === message.length,
        'Invalid store "list" request: expected compact JSON with no extra fields',
      );
      return async (records) => {
        const { items, cursor, version } = await records.list(query);
        return encodeLines([items.map(({ key }) => key), cursor, version], items.map(({ json }) => json));
      };
    }
    case "commit": {
      const commit = parseCommit(message);
      return async (records) => encodeLines(await records.commit(commit));
    }
  }
}
