/**
 * One user's bookmarks. The keys of the store are:
 *
 * - `bookmark/<id>`: the bookmark. Ids sort from oldest to newest.
 * - `source/<hash of thread and message>`: the id, which makes saving idempotent.
 * - `tally`: the current `count` of bookmarks, and the number ever `saved`.
 */
import { InvalidInput, PublicError, type Store, type StoreOperations } from "bulkhead";
import { getJsonByteLength } from "./payload.ts";

export interface Bookmark {
  id: string;
  thread_id: string;
  message_id: string;
  label: string;
  text: string;
  created_at: string;
}

export const PREFIX = "bookmark/";
const MAX_BOOKMARKS = 200;
/** Leaves room in the result of `get` for the other fields. Only thousands of control characters exceed it. */
const MAX_TEXT_BYTES = 60 * 1024;

export async function readCounters(store: StoreOperations) {
  return await store.get<{ count: number; saved: number }>("tally") ?? { count: 0, saved: 0 };
}

async function getSourceKey({ thread_id, message_id }: Pick<Bookmark, "thread_id" | "message_id">) {
  const source = new TextEncoder().encode(JSON.stringify([thread_id, message_id]));
  return `source/${new Uint8Array(await crypto.subtle.digest("SHA-256", source)).toHex()}`;
}

export async function saveBookmark(store: Store, fields: Omit<Bookmark, "id" | "created_at">) {
  if (getJsonByteLength(fields.text) > MAX_TEXT_BYTES) {
    throw new PublicError("The text has too many control characters.");
  }
  const source = await getSourceKey(fields);
  // Every save reads and writes the tally, so concurrent saves conflict and are retried.
  return await store.transaction(async (tx) => {
    const existing = await tx.get<string>(source);
    if (existing !== undefined) return { id: existing };
    const { count, saved } = await readCounters(tx);
    if (count >= MAX_BOOKMARKS) {
      throw new PublicError(`You have ${MAX_BOOKMARKS} bookmarks. Delete one first.`);
    }
    const id = `${String(saved).padStart(10, "0")}-${crypto.randomUUID()}`;
    await tx.set(PREFIX + id, { id, ...fields, created_at: new Date().toISOString() });
    await tx.set(source, id);
    await tx.set("tally", { count: count + 1, saved: saved + 1 });
    return { id };
  });
}

export async function getBookmark(store: StoreOperations, { id }: { id: string }): Promise<Bookmark> {
  // An id becomes part of a key, and the store rejects keys with some characters.
  const bookmark = /^[0-9a-f-]+$/.test(id) && await store.get<Bookmark>(PREFIX + id);
  if (!bookmark) throw new InvalidInput("no such bookmark");
  return bookmark;
}

export function renameBookmark(store: Store, { id, label }: { id: string; label: string }) {
  return store.transaction(async (tx) => {
    await tx.set(PREFIX + id, { ...await getBookmark(tx, { id }), label });
    return { id };
  });
}

export function deleteBookmark(store: Store, { id }: { id: string }) {
  return store.transaction(async (tx) => {
    await tx.delete(await getSourceKey(await getBookmark(tx, { id })));
    await tx.delete(PREFIX + id);
    const counters = await readCounters(tx);
    await tx.set("tally", { ...counters, count: counters.count - 1 });
    return { id };
  });
}
