/** Builds a schema 3 backup with given threads, from the tables of the released fixture. */
import { decodeBackup } from "../../src/storage/backup/format.ts";
import { getFixturePath } from "./server.ts";

/** Each of `threads` is `{ id, title?, messages }`. They belong to the fixture's first user, whose ID becomes `owner`. */
export async function* createSchema3Entries(owner, threads) {
  const rowsByTable = {
    threads: threads.map(({ id, title }, index) => ({
      id,
      owner,
      created_at: index,
      updated_at: index,
      given_title: title && JSON.stringify(title),
      derived_title: '""',
      rewrites: 0,
      lease_until: 0,
      cancelling: 0,
    })),
    thread_messages: threads.flatMap(({ id, messages }) =>
      messages.map((message, seq) => ({ thread_id: id, seq, message: JSON.stringify(message) }))
    ),
  };
  let userIdIndex = -1;
  for await (
    const entry of decodeBackup([await Deno.readFile(getFixturePath("storage/schema_3/bulkhead.backup"))])
  ) {
    if (!Array.isArray(entry)) {
      yield entry;
      for (const row of rowsByTable[entry.table] ?? []) {
        yield entry.columns.map((column) => row[column] ?? null);
      }
      userIdIndex = entry.table === "users" ? entry.columns.indexOf("id") : -1;
    } else if (userIdIndex >= 0) {
      yield entry.with(userIdIndex, owner);
      userIdIndex = -1;
    }
  }
}
