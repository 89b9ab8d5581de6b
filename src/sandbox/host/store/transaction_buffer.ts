import { assertCondition } from "../../../lib/errors.ts";
import type { Commit, ListQuery, RecordStore, StoredValue } from "../../../protocol/store/records.ts";
import { assertTransactionSize } from "../../../protocol/store/rules.ts";
import { applyWritesToPage } from "./paging.ts";

/** One attempt at a transaction: it tracks the versions that it reads, and buffers its writes. */
export class TransactionBuffer {
  readonly #records: RecordStore;
  readonly #lookups = new Map<string, Promise<StoredValue | undefined>>();
  readonly #reads: Commit["reads"] = [];
  readonly #writes = new Map<string, string | null>();
  #listedVersion: number | null = null;
  #isFinished = false;

  constructor(records: RecordStore) {
    this.#records = records;
  }

  async get(key: string): Promise<{ json: string } | undefined> {
    this.#assertOpen();
    const written = this.#writes.get(key);
    if (written !== undefined) return written === null ? undefined : { json: written };
    if (!this.#lookups.has(key)) this.#lookups.set(key, this.#readRecord(key));
    return await this.#lookups.get(key);
  }

  async list(query: ListQuery) {
    this.#assertOpen();
    const result = { items: [] as { key: string; json: string }[], cursor: query.cursor };
    let hasRoom: boolean;
    do {
      const remainingQuery = { ...query, cursor: result.cursor, limit: query.limit - result.items.length };
      const stored = await this.#records.list(remainingQuery);
      this.#listedVersion = Math.min(this.#listedVersion ?? Infinity, stored.version);
      const page = applyWritesToPage(stored, this.#writes, remainingQuery);
      result.items.push(...page.items);
      result.cursor = page.cursor;
      // Buffered deletes shortened the page, so the next stored items fill it.
      hasRoom = page.items.length < stored.items.length;
    } while (hasRoom && result.cursor !== null);
    return result;
  }

  write(key: string, json: string | null): void {
    this.#assertOpen();
    this.#writes.set(key, json);
  }

  finish(): Commit {
    this.#isFinished = true;
    assertTransactionSize(this.#reads.length, this.#writes.size);
    return { reads: [...this.#reads], listed: this.#listedVersion, writes: [...this.#writes] };
  }

  /** Returns the key that caused a conflict, or "" if it may be any key. */
  async findConflictKey(): Promise<string> {
    if (this.#listedVersion !== null) return "";
    for (const [key, version] of this.#reads.slice(0, -1)) {
      if (((await this.#records.get(key))?.version ?? 0) !== version) return key;
    }
    return this.#reads.at(-1)![0];
  }

  async #readRecord(key: string): Promise<StoredValue | undefined> {
    const stored = await this.#records.get(key);
    this.#reads.push([key, stored?.version ?? 0]);
    return stored;
  }

  #assertOpen(): void {
    assertCondition(
      !this.#isFinished,
      "The transaction has ended. Await its operations inside its function.",
    );
  }
}
