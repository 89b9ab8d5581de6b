import { assertCondition } from "../../lib/errors.ts";
import { assertKnownKeys } from "../../lib/json/known_keys.ts";
import { isObject } from "../../lib/json/parse.ts";
import { getByteLength } from "../../lib/text/length.ts";
import { MAX_PAGE_ITEMS } from "../../protocol/limits.ts";
import { ensureTrailingSlash, listDirectChildren, replaceText } from "../../protocol/virtual_files.ts";
import type { Backend, BackendContext, FileEntry } from "../types/backend.ts";
import type { ListPage, StoreOperations } from "../types/store.ts";

// A file is two records, so that a listing need not load any text. No route has a colon in it, which distinguishes
// /a/ with its file /b/c from /a/b/ with its file /c.
const getTextKey = ({ route }: BackendContext, path: string) => `file:${route}:${path}`;
const getSizeKey = ({ route }: BackendContext, path: string) => `size:${route}:${path}`;

async function saveFile(
  tx: StoreOperations,
  context: BackendContext,
  path: string,
  text: string,
): Promise<void> {
  await tx.set(getTextKey(context, path), text);
  await tx.set(getSizeKey(context, path), getByteLength(text));
}

/**
 * Files in the plugin's store: each user's own, or with `shared` the same for everyone.
 * ```ts
 * import assert from "node:assert/strict";
 * import { testPlugin } from "bulkhead/testing";
 * await using plugin = await testPlugin((host) => host.registerBackendRoute("/memories/", storeBackend()));
 * assert.ok(plugin.registration.routes[0]?.operations.includes("edit"));
 * ```
 */
export function storeBackend(options: { shared?: boolean } = {}): Backend {
  assertCondition(
    isObject(options),
    "The options of storeBackend must be an object, such as { shared: true }",
  );
  assertKnownKeys(options, ["shared"], "the options of storeBackend");
  const { shared = false } = options;
  assertCondition(typeof shared === "boolean", 'The option "shared" of storeBackend must be true or false');
  const selectStore = (context: BackendContext) => shared ? context.sharedStore : context.store;
  return {
    async ls(directory, context) {
      const files: FileEntry[] = [];
      const prefix = getSizeKey(context, ensureTrailingSlash(directory));
      const pathOffset = getSizeKey(context, "").length;
      let cursor: string | null = null;
      do {
        const page: ListPage<number> = await selectStore(context).list({
          prefix,
          cursor,
          limit: MAX_PAGE_ITEMS,
        });
        for (const { key, value } of page.items) {
          files.push({ path: key.slice(pathOffset), isDir: false, size: value });
        }
        cursor = page.cursor;
      } while (cursor !== null);
      return listDirectChildren(directory, files);
    },
    read: (path, context) => selectStore(context).get<string>(getTextKey(context, path)),
    write: (path, content, context) =>
      selectStore(context).transaction((tx) => saveFile(tx, context, path, content)),
    delete: (path, context) =>
      selectStore(context).transaction(async (tx) => {
        await tx.delete(getTextKey(context, path));
        await tx.delete(getSizeKey(context, path));
      }),
    // In a transaction, so that edits from several users or replicas lose no update.
    edit: (path, oldString, newString, replaceAll, context) =>
      selectStore(context).transaction(async (tx) => {
        const text = await tx.get<string>(getTextKey(context, path));
        const { edited, count } = replaceText(text, oldString, newString, replaceAll);
        if (count > 0) await saveFile(tx, context, path, edited);
        return count;
      }),
  };
}
