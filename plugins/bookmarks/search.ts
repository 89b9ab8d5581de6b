import { foldCase, type ListPage, type Store } from "bulkhead";
import { type Bookmark, PREFIX, readCounters } from "./repository.ts";
import { getJsonByteLength } from "./payload.ts";

const MAX_ITEMS = 10;
const EXCERPT_LENGTH = 1000;
/** Ten of these fit in a result. Any text fits whole, unless JSON has to escape its characters. */
const MAX_ITEM_BYTES = 6500;

export type Match = Bookmark & { truncated: boolean };

function createExcerpt(bookmark: Bookmark, length = EXCERPT_LENGTH): Match {
  const text = [...bookmark.text.slice(0, 2 * length)].slice(0, length).join("");
  const match = { ...bookmark, text, truncated: text !== bookmark.text };
  return getJsonByteLength(match) <= MAX_ITEM_BYTES ? match : createExcerpt(bookmark, length - 100);
}

async function listMatches(store: Store, query: string) {
  const needle = foldCase(query);
  const bookmarks: Bookmark[] = [];
  let cursor: string | null = null;
  do {
    const page: ListPage<Bookmark> = await store.list({
      prefix: PREFIX,
      search: query,
      reverse: true,
      cursor,
    });
    for (const { value } of page.items) {
      // The store searches every string of a value, including ids and dates.
      if (foldCase(value.label).includes(needle) || foldCase(value.text).includes(needle)) {
        bookmarks.push(value);
      }
    }
    cursor = page.cursor;
  } while (cursor !== null);
  return bookmarks;
}

async function listNewest(store: Store) {
  const [{ items }, { count }] = await Promise.all([
    store.list<Bookmark>({ prefix: PREFIX, reverse: true, limit: MAX_ITEMS }),
    readCounters(store),
  ]);
  return { bookmarks: items.map((item) => item.value), total: count };
}

/** With `id`, continues after that bookmark, which need not exist any more. `total` counts every match. */
async function listPage(store: Store, query: string, id?: string) {
  if (query === "" && id === undefined) return await listNewest(store);
  const matches = await listMatches(store, query);
  const bookmarks = matches.filter((bookmark) => id === undefined || bookmark.id < id).slice(0, MAX_ITEMS);
  return { bookmarks, total: matches.length };
}

export async function searchBookmarks(store: Store, { query, id }: { query: string; id?: string }) {
  const { bookmarks, total } = await listPage(store, query.trim(), id);
  return { items: bookmarks.map((bookmark) => createExcerpt(bookmark)), total };
}
