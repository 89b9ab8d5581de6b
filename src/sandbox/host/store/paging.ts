import {
  compareKeys,
  createSearchPredicate,
  type ListQuery,
  type StoredPage,
} from "../../../protocol/store/records.ts";

type Page = Omit<StoredPage, "version">;

/** Returns `page` with `writes` applied. A `null` value deletes its key. */
export function applyWritesToPage(
  page: Page,
  writes: ReadonlyMap<string, string | null>,
  query: ListQuery,
): Page {
  const compareInOrder = (a: string, b: string) => query.reverse ? compareKeys(b, a) : compareKeys(a, b);
  const matchesSearch = createSearchPredicate(query.search);
  const isInPageRange = (key: string) =>
    key.startsWith(query.prefix) && (query.cursor === null || compareInOrder(key, query.cursor) > 0) &&
    (page.cursor === null || compareInOrder(key, page.cursor) <= 0);
  const items = page.items.filter(({ key }) => !writes.has(key));
  for (const [key, json] of writes) {
    if (json !== null && isInPageRange(key) && matchesSearch(json)) items.push({ key, json });
  }
  items.sort((a, b) => compareInOrder(a.key, b.key));
  if (items.length <= query.limit) return { items, cursor: page.cursor };
  return { items: items.slice(0, query.limit), cursor: items[query.limit - 1]!.key };
}
