import assert from "node:assert/strict";
import { createUser } from "../../src/storage/accounts/users.ts";
import { openDatabase } from "../../src/storage/open_database.ts";
import { purgePlugin } from "../../src/storage/records.ts";
import {
  ensureWebhookSecret,
  findWebhook,
  rotateWebhookSecret,
} from "../../src/storage/triggers/webhooks.ts";
import { createDatabaseTestSuite } from "../support/postgres.ts";

const test = createDatabaseTestSuite();
const KEYS = ["alice", null].map((userId) => ({ plugin: "tracker", name: "changed", userId }));

async function openWithUser(createStorage) {
  const db = await openDatabase(await createStorage());
  await createUser(db, { id: "alice", username: "alice", isAdmin: false });
  return Object.assign(db, { [Symbol.asyncDispose]: db.close });
}

test("concurrent first listings agree on one secret for each owner", async (createStorage) => {
  await using db = await openWithUser(createStorage);
  for (const key of KEYS) {
    const secrets = new Set(await Promise.all([1, 2, 3].map(() => ensureWebhookSecret(db, key))));
    assert.equal(secrets.size, 1);
    assert.deepEqual({ ...await findWebhook(db, [...secrets][0]) }, key);
  }
});

test("a rotation invalidates the previous secret", async (createStorage) => {
  await using db = await openWithUser(createStorage);
  for (const key of KEYS) {
    const previous = await ensureWebhookSecret(db, key);
    assert.ok(await findWebhook(db, await rotateWebhookSecret(db, key, {})));
    assert.equal(await findWebhook(db, previous), undefined);
  }
});

test("a removed user gets no secret", async (createStorage) => {
  await using db = await openWithUser(createStorage);
  assert.equal(await ensureWebhookSecret(db, { ...KEYS[0], userId: "removed" }), undefined);
});

test("purging a plugin deletes its secrets", async (createStorage) => {
  await using db = await openWithUser(createStorage);
  const secret = await ensureWebhookSecret(db, KEYS[1]);
  await purgePlugin(db, "tracker");
  assert.equal(await findWebhook(db, secret), undefined);
});
