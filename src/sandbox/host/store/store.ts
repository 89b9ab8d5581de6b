import { type AcquireLock, createKeyedMutex } from "../../../lib/async/keyed_mutex.ts";
import { assertCondition } from "../../../lib/errors.ts";
import { exceedsMaxDepth, MAX_JSON_DEPTH, TOO_DEEP_MESSAGE } from "../../../lib/json/parse.ts";
import { serializeJson } from "../../../lib/json/serialize.ts";
import type { Commit, ListQuery, RecordStore, StoredPage } from "../../../protocol/store/records.ts";
import { parseListOptions, validateKey, validateValueSize } from "../../../protocol/store/rules.ts";
import type { Store, StoreOperations } from "../../../sdk/types/store.ts";
import { TransactionBuffer } from "./transaction_buffer.ts";

/** A transaction fails after this many conflicts with writes that bypass `tx` through the same store. */
const MAX_SELF_CONFLICTS = 10;
/**
 * Retries after a conflict take a lock, because n simultaneous retries would need n² attempts. Only the database
 * decides what commits, so the lock can expire, and one slow transaction does not block the others.
 */
const RETRY_LOCK_EXPIRY_MS = 1000;

/** Either direct access to a `RecordStore`, or a `TransactionBuffer`. */
interface RecordAccess {
  get(key: string): Promise<{ json: string } | undefined>;
  list(query: ListQuery): Promise<Omit<StoredPage, "version">>;
  write(key: string, json: string | null): unknown;
}

function serializeValue(value: unknown): string {
  assertCondition(value !== undefined, "A stored value must be JSON. To remove a key, use delete.");
  const json = serializeJson(value, "value");
  // The limit applies to the JSON, which omits the properties of an object with `toJSON`.
  assertCondition(
    json.length <= 2 * MAX_JSON_DEPTH || !exceedsMaxDepth(value) || !exceedsMaxDepth(JSON.parse(json)),
    TOO_DEEP_MESSAGE,
  );
  return validateValueSize(json);
}

function createOperations(access: RecordAccess): StoreOperations {
  return {
    async get(key) {
      const stored = await access.get(validateKey(key));
      return stored && JSON.parse(stored.json);
    },
    async set(key, value) {
      await access.write(validateKey(key), serializeValue(value));
    },
    async delete(key) {
      await access.write(validateKey(key), null);
    },
    async list(options) {
      const { items, cursor } = await access.list(parseListOptions(options));
      return { items: items.map(({ key, json }) => ({ key, value: JSON.parse(json) })), cursor };
    },
  };
}

/** The `Store` of plugins, over one scope's records. Stores over the same scope should share `acquireLock`. */
export function createStore(records: RecordStore, acquireLock: AcquireLock = createKeyedMutex()): Store {
  let directWriteCount = 0;

  /** Resolves to false on a version conflict. */
  async function commitChanges(changes: Commit): Promise<boolean> {
    const result = await records.commit(changes);
    if (result === "full") {
      throw new Error("The plugin's storage is full. Raise limits.storage_mb, or delete data.");
    }
    return result === "committed";
  }

  const transaction: Store["transaction"] = async (run) => {
    let releaseLock: (() => void) | undefined;
    let selfConflictCount = 0;
    try {
      while (true) {
        const buffer = new TransactionBuffer(records);
        const initialWriteCount = directWriteCount;
        const [outcome] = await Promise.allSettled([Promise.try(run, createOperations(buffer))]);
        const changes = buffer.finish();
        const hasDirectWrites = directWriteCount > initialWriteCount;
        if (outcome.status === "fulfilled") {
          if (await commitChanges(changes)) return outcome.value;
        } else if (await commitChanges({ ...changes, writes: [] }).catch(() => true)) {
          // Rethrow only if the reads were a consistent snapshot; otherwise retry.
          throw outcome.reason;
        }
        assertCondition(
          !hasDirectWrites || ++selfConflictCount < MAX_SELF_CONFLICTS,
          "The transaction keeps changing what it read. Inside its function, write through tx and not the store.",
        );
        releaseLock ??= await acquireLock(await buffer.findConflictKey(), { expiryMs: RETRY_LOCK_EXPIRY_MS });
      }
    } finally {
      releaseLock?.();
    }
  };

  const directOperations = createOperations({
    get: (key) => records.get(key),
    list: (query) => records.list(query),
    write(key, json) {
      directWriteCount++;
      return commitChanges({ reads: [], listed: null, writes: [[key, json]] });
    },
  });
  return Object.assign(directOperations, { transaction });
}
