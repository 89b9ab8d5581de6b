/** Uploads and downloads of the largest file that a thread accepts. */
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { MAX_BINARY_FILE_BYTES } from "../../src/protocol/thread_files.ts";
import { downloadFile, uploadFile } from "../support/thread_files.ts";
import { createThread } from "../support/threads.ts";
import { createNumberedNames, DATABASES, startDeployment } from "./deployment.ts";
import { measureRounds, printGrowthTable } from "./measure.ts";
import { measureWithCpu } from "./process_tree.ts";

const USERS = createNumberedNames("user", 10);

export const createLargestFile = () => randomBytes(MAX_BINARY_FILE_BYTES);

/** Returns the steps, to be run in order, in which each of `users` at once transfers `bytes` in a new thread. */
export function createTransferSteps(users, bytes) {
  const threadIds = [];
  const forEachUser = (run) => () => Promise.all(users.map(run));
  return {
    upload: forEachUser(async (user, index) => {
      threadIds[index] = await createThread(user);
      assert.equal((await uploadFile(user, threadIds[index], "file.bin", bytes)).body.size, bytes.length);
    }),
    download: forEachUser(async (user, index) => {
      let byteCount = 0;
      const response = await downloadFile(user, threadIds[index], "/uploads/file.bin");
      for await (const chunk of response.body) byteCount += chunk.length;
      assert.equal(byteCount, bytes.length);
    }),
    delete: forEachUser(async (user, index) =>
      assert.equal((await user.call("DELETE", `/api/threads/${threadIds[index]}`)).status, 200)
    ),
  };
}

export async function benchTransfers() {
  const bytes = createLargestFile();
  for (const database of DATABASES) {
    await using cleanup = new AsyncDisposableStack();
    const { as, pids } = await startDeployment(cleanup, database, { users: USERS, basePlugins: [] });
    const measureSteps = (users) =>
      measureRounds(Object.fromEntries(
        Object.entries(createTransferSteps(users.map(as), bytes))
          .map(([name, step]) => [name, () => measureWithCpu(pids, step)]),
      ));
    printGrowthTable(`A file of 25 MiB on ${database}`, {
      "1 user": await measureSteps(USERS.slice(0, 1)),
      "10 at once": await measureSteps(USERS),
    });
  }
}
