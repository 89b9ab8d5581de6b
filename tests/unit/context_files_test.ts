import assert from "node:assert/strict";
import { openContextFiles } from "../../src/gateway/context/context_files.ts";
import { MIB } from "../../src/lib/units.ts";
import { createUser } from "../../src/storage/accounts/users.ts";
import { openDatabase } from "../../src/storage/open_database.ts";
import { listThreadFiles, writeThreadFile } from "../../src/storage/threads/files.ts";
import { createThread } from "../../src/storage/threads/threads.ts";

async function openThread() {
  const dir = await Deno.makeTempDir();
  const db = await openDatabase({ kind: "sqlite", dir });
  await createUser(db, { id: "alice", username: "alice", isAdmin: false });
  const { id } = await createThread(db, "alice");
  return {
    openFiles: () => openContextFiles(db, id),
    writeFile: (path, content) => writeThreadFile(db, id, path, content),
    listPaths: async () => (await listThreadFiles(db, id, "/")).map(({ path }) => path).sort(),
    async [Symbol.asyncDispose]() {
      await db.close();
      await Deno.remove(dir, { recursive: true });
    },
  };
}

Deno.test("at the quota, a file of an earlier request is deleted, and the model's own file is not", async () => {
  await using thread = await openThread();
  await thread.writeFile("/artifacts/own.txt", "text");
  await thread.openFiles().saveMessage("a".repeat(5 * MIB));
  const path = await thread.openFiles().saveMessage("b".repeat(5 * MIB));
  assert.deepEqual(await thread.listPaths(), ["/artifacts/own.txt", path]);
});

Deno.test("a file that the same request refers to is not deleted", async () => {
  await using thread = await openThread();
  const files = thread.openFiles();
  const path = await files.saveMessage("a".repeat(5 * MIB));
  assert.equal(await files.saveMessage("b".repeat(5 * MIB)), undefined);
  assert.deepEqual(await thread.listPaths(), [path]);
});
