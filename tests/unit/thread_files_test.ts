import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { detectMediaType } from "../../src/gateway/files/media_types.ts";
import { openThreadFiles, readAllBytes } from "../../src/gateway/files/thread_files.ts";
import { createThreadVolume } from "../../src/gateway/files/thread_volume.ts";
import { createUser } from "../../src/storage/accounts/users.ts";
import { openDatabase } from "../../src/storage/open_database.ts";
import { getOwnerStorageBytes } from "../../src/storage/threads/quota.ts";
import { createThread, deleteThread } from "../../src/storage/threads/threads.ts";
import { createDatabaseTestSuite } from "../support/postgres.ts";

const QUOTA_BYTES = 1_000_000;
const testOnBothDatabases = createDatabaseTestSuite();
const encodeText = (text) => new TextEncoder().encode(text);

function testWithFiles(name, body) {
  testOnBothDatabases(name, async (createDatabase) => {
    await using stack = new AsyncDisposableStack();
    const db = stack.adopt(await openDatabase(await createDatabase()), (db) => db.close());
    await createUser(db, { id: "alice", username: "alice", isAdmin: false });
    const { id } = await createThread(db, "alice");
    const countChunks = async () => (await db.read("SELECT seq FROM thread_blob_chunks", [])).length;
    await body({ db, id, files: openThreadFiles(db, id, QUOTA_BYTES), countChunks });
  });
}

testWithFiles("a binary file is read back whole, however its source is split", async ({ files }) => {
  const bytes = new Uint8Array(randomBytes(600_000));
  const source = [bytes.subarray(0, 7), bytes.subarray(7, 590_000), bytes.subarray(590_000)];
  const { path, size } = await files.saveArtifact("a.bin", source);
  assert.deepEqual([path, size], ["/artifacts/a.bin", 600_000]);
  assert.deepEqual(await readAllBytes(await files.openFile(path)), bytes);
});

testWithFiles("concurrent files with one name get distinct paths", async ({ files }) => {
  const saved = await Promise.all([1, 2, 3].map(() => files.saveArtifact("../a.txt", [])));
  assert.deepEqual(
    saved.map(({ path }) => path).sort(),
    ["a-2", "a-3", "a"].map((stem) => `/artifacts/${stem}.txt`),
  );
});

testWithFiles("concurrent files in two threads stop at the quota, and leave no chunks", async (fixture) => {
  const { db, id, files, countChunks } = fixture;
  const otherFiles = openThreadFiles(db, (await createThread(db, "alice")).id, QUOTA_BYTES);
  const results = await Promise.allSettled(
    [files, otherFiles].map((each) => each.saveArtifact("a", [new Uint8Array(600_000)])),
  );
  assert.deepEqual(results.map(({ reason }) => reason?.reason).sort(), ["quota_exceeded", undefined]);
  assert.deepEqual([await getOwnerStorageBytes(db, id), await countChunks()], [600_000, 3]);
});

testWithFiles("replacing or deleting a file, or its thread, frees its chunks", async (fixture) => {
  const { db, id, files, countChunks } = fixture;
  for (const name of ["a", "b", "c"]) await files.saveArtifact(name, [new Uint8Array(10)]);
  const volume = createThreadVolume(db, id);
  await volume.write("/artifacts/a", "text");
  await volume.delete("/artifacts/b");
  assert.deepEqual([await getOwnerStorageBytes(db, id), await countChunks()], [14, 1]);
  await deleteThread(db, id);
  assert.equal(await countChunks(), 0);
});

testWithFiles(
  "the file tools read text in the encodings that spreadsheets save",
  async ({ db, id, files }) => {
    const encodings = [encodeText("\ufeffé;1"), [0xe9, 0x3b, 0x31], [0xff, 0xfe, 0xe9, 0, 0x3b, 0, 0x31, 0]];
    for (const bytes of encodings) {
      const { path } = await files.saveArtifact("a.csv", [new Uint8Array(bytes)]);
      assert.equal(await createThreadVolume(db, id).read(path), "é;1");
    }
  },
);

Deno.test("a file's bytes take precedence over its name in determining its media type", () => {
  const binary = new Uint8Array([1, 0, 2]);
  for (
    const [name, bytes, expected] of [
      ["a.txt", new Uint8Array([0xff, 0xd8, 0xff, 0]), "image/jpeg"],
      ["a.png", encodeText("<script>"), "text/plain"],
      ["a.png", binary, "application/octet-stream"],
      ["a.csv", binary, "application/octet-stream"],
      ["a.ts", encodeText("export {}"), "text/plain"],
      ["A.CSV", encodeText("a,b"), "text/csv"],
      ["a.zip", binary, "application/zip"],
      ["a.constructor", binary, "application/octet-stream"],
    ]
  ) assert.equal(detectMediaType(name, bytes), expected, name);
});
