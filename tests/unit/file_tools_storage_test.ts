import assert from "node:assert/strict";
import { createThreadVolume } from "../../src/gateway/files/thread_volume.ts";
import { createUser, findUser } from "../../src/storage/accounts/users.ts";
import { openDatabase } from "../../src/storage/open_database.ts";
import { createThread, deleteThread } from "../../src/storage/threads/threads.ts";
import { createDatabaseTestSuite } from "../support/postgres.ts";

const testOnBothDatabases = createDatabaseTestSuite();

function testWithVolume(name, body) {
  testOnBothDatabases(name, async (createDatabase) => {
    await using stack = new AsyncDisposableStack();
    const db = stack.adopt(await openDatabase(await createDatabase()), (db) => db.close());
    await createUser(db, { username: "alice", isAdmin: false, passwordHash: "unused" });
    const { id } = await createThread(db, (await findUser(db, "alice")).id);
    const volume = createThreadVolume(db, id);
    await body({ db, id, volume });
  });
}

testWithVolume("thread files store any text, and are listed by whole path segments", async ({ volume }) => {
  for (const path of ["/a/%", "/a/😀/b", "/a", "/a.b", "/a0", "/A/c"]) await volume.write(path, "\0\ud800");
  assert.deepEqual((await volume.ls("/a")).map(({ path }) => path).sort(), ["/a/%", "/a/😀/b"]);
  assert.equal(await volume.read("/a/%"), "\0\ud800");
});

testWithVolume(
  "concurrent writes stop at 1000 thread files, which can still be overwritten",
  async ({ db, id, volume }) => {
    await volume.write("/a", "original");
    const createInsert = (index) => ({
      sql: "INSERT INTO thread_files (thread_id, path, content, size) VALUES ($1, $2, '\"\"', 0)",
      params: [id, `/${index}`],
    });
    await db.write(Array.from({ length: 995 }, (_, index) => createInsert(index)));
    const writes = await Promise.allSettled(
      [..."abcdefghij"].map((name) => volume.write(`/race/${name}`, "")),
    );
    assert.equal(writes.filter(({ reason }) => /may hold 1000 files/.test(reason)).length, 6);
    assert.equal((await volume.ls("/")).length, 1000);
    await volume.write("/a", "changed");
    assert.equal(await volume.read("/a"), "changed");
  },
);

testWithVolume("thread files are deleted with their thread", async ({ db, id, volume }) => {
  await volume.write("/a", "text");
  await deleteThread(db, id);
  assert.deepEqual(await volume.ls("/"), []);
  await assert.rejects(volume.write("/a", ""), /conversation was deleted/);
});
