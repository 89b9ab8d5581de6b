import type { RecordStore, StoredValue } from "../../../protocol/store/records.ts";
import { applyWritesToPage } from "./paging.ts";

/** One scope's records in memory, with no quota. */
export function createMemoryRecordStore(): RecordStore {
  const values = new Map<string, StoredValue>();
  let version = 0;
  return {
    get: (key) => Promise.resolve(values.get(key)),
    list(query) {
      const jsonByKey = new Map(values.entries().map(([key, { json }]) => [key, json]));
      return Promise.resolve({
        ...applyWritesToPage({ items: [], cursor: null }, jsonByKey, query),
        version,
      });
    },
    commit({ reads, listed, writes }) {
      const hasChanged = reads.some(([key, readVersion]) => (values.get(key)?.version ?? 0) !== readVersion);
      if (hasChanged || (listed ?? version) !== version) return Promise.resolve("conflict");
      if (writes.length > 0) version++;
      for (const [key, json] of writes) {
        json === null ? values.delete(key) : values.set(key, { json, version });
      }
      return Promise.resolve("committed");
    },
  };
}
