import type { Awaitable } from "./plugin_api.ts";

/**
 * ```ts
 * const newestNotes: ListOptions = { prefix: "note/", reverse: true, limit: 20 };
 * ```
 */
export interface ListOptions {
  prefix?: string;
  /** Keeps entries with a string, at any depth of the value, that contains this text in any letter case. */
  search?: string;
  reverse?: boolean;
  /** 1 to 1000. Default: 100. A page also ends when it reaches 4 MiB. */
  limit?: number;
  cursor?: string | null;
}

/**
 * ```ts
 * const getValues = (page: ListPage<string>) => page.items.map(({ value }) => value);
 * ```
 */
export interface ListPage<Value = unknown> {
  /** In code point order of the keys. */
  items: { key: string; value: Value }[];
  /** Pass it back for the next page; `null` on the last. */
  cursor: string | null;
}

/**
 * ```ts
 * const readNotes = async (store: StoreOperations) => await store.get<string[]>("notes") ?? [];
 * ```
 */
export interface StoreOperations {
  get<Value = unknown>(key: string): Promise<Value | undefined>;
  set(key: string, value: unknown): Promise<void>;
  delete(key: string): Promise<void>;
  list<Value = unknown>(options?: ListOptions): Promise<ListPage<Value>>;
}

/**
 * Durable JSON storage. A write that has resolved survives a crash.
 * ```ts
 * import assert from "node:assert/strict";
 * import { testPlugin } from "bulkhead/testing";
 * const store: Store = (await testPlugin(() => {})).sharedStore;
 * const increment = () =>
 *   store.transaction(async (tx) => tx.set("count", (await tx.get<number>("count") ?? 0) + 1));
 * await Promise.all([increment(), increment()]);
 * assert.equal(await store.get("count"), 2);
 * ```
 */
export interface Store extends StoreOperations {
  /** Commits all of `run`'s writes or none. `run` is called again if what it read has changed meanwhile. */
  transaction<Result>(run: (tx: StoreOperations) => Awaitable<Result>): Promise<Result>;
}
