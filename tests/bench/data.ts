/** Fills a site's database directly, which is much quicker than its API. */
import { saveBookmark } from "../../plugins/bookmarks/repository.ts";
import { createStore } from "../../src/sandbox/host/store/store.ts";
import { openPluginRecords } from "../../src/storage/records.ts";
import { createThread } from "../../src/storage/threads/threads.ts";
import { createNumberedNames } from "./deployment.ts";

export const generateText = (bytes) =>
  "Lorem ipsum dolor sit amet, consectetur adipiscing elit.\n".repeat(bytes / 57);

export const splitIntoBatches = (items, size) =>
  Map.groupBy(items, (_, index) => Math.floor(index / size)).values();

const openStore = ({ db, ids }, plugin, user) =>
  createStore(openPluginRecords(db, plugin, 2 ** 30)(ids[user]));

/** One in twenty has "needle" in its label. */
export const createBookmark = (index) => ({
  thread_id: "thread",
  message_id: `message${index}`,
  label: index % 20 ? "hay" : "needle",
  text: generateText(1000),
});

export function addBookmarks(deployment, user, count) {
  return openStore(deployment, "bookmarks", user).transaction(async (tx) => {
    const transactionalStore = { transaction: (run) => run(tx) };
    for (let index = 0; index < count; index++) await saveBookmark(transactionalStore, createBookmark(index));
  });
}

export async function addRecords(deployment, user, count) {
  for (const keys of splitIntoBatches(createNumberedNames("record", count), 1000)) {
    await openStore(deployment, "agent", user).transaction(async (tx) => {
      for (const key of keys) await tx.set(key, { key, text: generateText(200) });
    });
  }
}

export const addThreads = ({ db, ids }, user, count) =>
  Promise.all(Array.from({ length: count }, () => createThread(db, ids[user])));
