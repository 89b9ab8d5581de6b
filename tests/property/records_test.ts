import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import * as fc from "fast-check";
import { createSearchPredicate } from "../../src/protocol/store/records.ts";
import { openDatabase } from "../../src/storage/open_database.ts";
import { openPluginRecords } from "../../src/storage/records.ts";
import { createDatabaseTestSuite } from "../support/postgres.ts";
import { assertProperty } from "../support/property.ts";

const test = createDatabaseTestSuite();

/** Characters that UTF-16 order, a locale or LIKE would treat differently. */
const unit = fc.constantFrom("a", "B", "é", "%", "_", "\\", " ", "\ud7ff", "\uffff", "😀", "\u{10ffff}");
const arbitraryText = (maxLength) => fc.string({ unit, maxLength });
const queries = fc.record({
  prefix: arbitraryText(1),
  search: arbitraryText(1),
  reverse: fc.boolean(),
  limit: fc.integer({ min: 1, max: 5 }),
  cursor: fc.option(arbitraryText(2), { freq: 2 }),
});
const compareBytes = (a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b));

test("the pages of any listing are the matching records in code point order", async (createStorage) => {
  await using db = await openDatabase(await createStorage());
  const entries = fc.uniqueArray(fc.tuple(arbitraryText(3), arbitraryText(3).map(JSON.stringify)), {
    selector: ([key]) => key,
    maxLength: 25,
    size: "max",
  });
  await assertProperty(fc.asyncProperty(entries, queries, async (writes, query) => {
    const records = openPluginRecords(db, crypto.randomUUID(), 2 ** 40)("");
    await records.commit({ reads: [], listed: null, writes });
    const direction = query.reverse ? -1 : 1;
    const remaining = writes.map(([key, json]) => ({ key, json }))
      .filter(({ key, json }) => key.startsWith(query.prefix) && createSearchPredicate(query.search)(json))
      .filter(({ key }) => query.cursor === null || direction * compareBytes(key, query.cursor) > 0)
      .sort((a, b) => direction * compareBytes(a.key, b.key));
    let { cursor } = query;
    do {
      const page = await records.list({ ...query, cursor });
      assert.deepEqual(page.items, remaining.splice(0, query.limit));
      assert.equal(page.cursor === null, remaining.length === 0);
      cursor = page.cursor;
    } while (cursor !== null);
  }));
});
