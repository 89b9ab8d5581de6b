import assert from "node:assert/strict";
import { encodeBackup } from "../../src/storage/backup/format.ts";
import { importBackup } from "../../src/storage/backup/import.ts";
import { openDatabase } from "../../src/storage/open_database.ts";
import { findUserTurn } from "../../src/storage/threads/message_index.ts";
import { getOwnerStorageBytes } from "../../src/storage/threads/quota.ts";
import { listThreads } from "../../src/storage/threads/search.ts";
import { createDatabaseTestSuite } from "../support/postgres.ts";
import { createSchema3Entries } from "../support/schema_3.ts";

const testOnBothDatabases = createDatabaseTestSuite();

testOnBothDatabases(
  "schema 3 threads become searchable and editable, and count toward the quota",
  async (createDatabase) => {
    await using stack = new AsyncDisposableStack();
    const db = stack.adopt(await openDatabase(await createDatabase()), (db) => db.close());
    const messages = Array.from(
      { length: 250 },
      (_, index) => ({ id: `m${index}`, type: "human", content: `第${index}条\0` }),
    );
    const threads = [{ id: "a", title: "Thé", messages: [] }, { id: "b", messages }];
    await importBackup(db, encodeBackup(createSchema3Entries("alice", threads)), () => {});
    const searchMessages = async (term) =>
      (await listThreads(db, "alice", 10, { terms: [term] })).map(({ id }) => id);
    assert.deepEqual([await searchMessages("the"), await searchMessages("第249条")], [["a"], ["b"]]);
    assert.deepEqual({ ...await findUserTurn(db, "b", "m200") }, { seq: 200, parentId: "m199" });
    assert.equal(
      await getOwnerStorageBytes(db, "a"),
      new Blob(messages.map((each) => JSON.stringify(each))).size,
    );
  },
);
