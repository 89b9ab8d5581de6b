import assert from "node:assert/strict";
import { MAX_KEY_LENGTH, MAX_PAGE_BYTES, MAX_VALUE_BYTES } from "../../src/protocol/limits.ts";
import { createUser } from "../../src/storage/accounts/users.ts";
import { openDatabase } from "../../src/storage/open_database.ts";
import {
  buildPurgeOwnerStatements,
  hasRecords,
  openPluginRecords,
  purgePlugin,
} from "../../src/storage/records.ts";
import { createDatabaseTestSuite } from "../support/postgres.ts";

const test = createDatabaseTestSuite();

/** Records with short forms of `commit` and `list`. */
function openScope(db, { plugin = "notes", owner = "alice", quota = 2 ** 30 } = {}) {
  const records = openPluginRecords(db, plugin, quota)(owner);
  let ownerCreation;
  const commitParts = async (parts) => {
    if (owner !== "") {
      await (ownerCreation ??= createUser(db, { id: owner, username: owner, isAdmin: false }));
    }
    return await records.commit({ reads: [], listed: null, writes: [], ...parts });
  };
  const listRecordPage = (query) =>
    records.list({ prefix: "", search: "", reverse: false, limit: 100, cursor: null, ...query });
  return {
    get: records.get,
    commit: commitParts,
    list: listRecordPage,
    write: (entries) => commitParts({ writes: Object.entries(entries) }),
    listKeys: async (query) => (await listRecordPage(query)).items.map((item) => item.key),
  };
}

/** JSON text of exactly `bytes` bytes. */
const createJson = (bytes) => JSON.stringify("x".repeat(bytes - 2));
const runConcurrently = (count, operation) =>
  Promise.all(Array.from({ length: count }, (_, index) => operation(index)));

test("a scope sees no other owner's or plugin's records", async (createStorage) => {
  await using db = await openDatabase(await createStorage());
  const scopes = [{}, { owner: "bob" }, { owner: "" }, { plugin: "todo" }].map((options) =>
    openScope(db, options)
  );
  for (const [index, records] of scopes.entries()) await records.write({ k: `${index}`, [index]: "0" });
  for (const [index, records] of scopes.entries()) {
    assert.equal((await records.get("k")).json, `${index}`);
    assert.deepEqual(await records.listKeys(), [`${index}`, "k"]);
  }
});

test("NUL and lone surrogates in a value survive, and can be searched for", async (createStorage) => {
  await using db = await openDatabase(await createStorage());
  const records = openScope(db);
  const json = JSON.stringify({ "\0": ["a\0b", "\ud800 \udfff", "ÉCOLE 100%"] });
  await records.write({ odd: json, plain: '"ecole 1000"' });
  assert.equal((await records.get("odd")).json, json);
  for (const search of ["\0b", "\ud800", "école", "0%"]) {
    assert.deepEqual(await records.listKeys({ search }), ["odd"]);
  }
  assert.deepEqual(await records.listKeys({ search: "u0000" }), []);
});

test("the longest key and the largest value are stored", async (createStorage) => {
  await using db = await openDatabase(await createStorage());
  const records = openScope(db);
  const key = String.fromCodePoint(...Array.from({ length: MAX_KEY_LENGTH }, (_, n) => 0x10000 + n * 1999));
  assert.equal(await records.write({ [key]: createJson(MAX_VALUE_BYTES) }), "committed");
  assert.equal((await records.get(key)).json.length, MAX_VALUE_BYTES);
  assert.deepEqual(await records.listKeys({ prefix: key }), [key]);
});

test("a commit conflicts once what it read has changed, even back to the same value", async (createStorage) => {
  await using db = await openDatabase(await createStorage());
  const records = openScope(db);
  const write = [["out", "1"]];
  assert.equal(await records.commit({ reads: [["k", 0]], writes: [["k", "1"]] }), "committed");
  assert.equal(await records.commit({ reads: [["k", 0]], writes: write }), "conflict");
  const { version } = await records.get("k");
  await records.write({ other: "1" });
  assert.equal(await records.commit({ reads: [["k", version]] }), "committed");
  await records.write({ k: null });
  await records.write({ k: "1" });
  assert.equal(await records.commit({ reads: [["k", version]], writes: write }), "conflict");
  assert.equal(await records.commit({ reads: [["k", version]] }), "conflict");
  assert.equal(await records.get("out"), undefined);
});

test("a commit that listed conflicts with any write to its scope, and with nothing else", async (createStorage) => {
  await using db = await openDatabase(await createStorage());
  const records = openScope(db);
  const { version: listed } = await records.list();
  await openScope(db, { owner: "bob" }).write({ k: "1" });
  assert.equal(await records.commit({ listed }), "committed");
  assert.equal(await records.commit({ listed, writes: [["a", "1"]] }), "committed");
  assert.equal(await records.commit({ listed, writes: [["b", "1"]] }), "conflict");
  assert.equal(await records.commit({ listed }), "conflict");
});

test("a page ends before it exceeds its byte limit, and contains at least one item", async (createStorage) => {
  await using db = await openDatabase(await createStorage());
  const records = openScope(db);
  const half = createJson(MAX_PAGE_BYTES / 2 - 1);
  await records.write({ a: half, b: half, c: "1", d: createJson(MAX_PAGE_BYTES + 1), e: "1" });
  for (const [reverse, expected] of [[false, "ab c d e"], [true, "e d cb a"]]) {
    const pages = [];
    let cursor = null;
    do {
      const page = await records.list({ reverse, cursor });
      pages.push(page.items.map((item) => item.key).join(""));
      cursor = page.cursor;
    } while (cursor !== null);
    assert.equal(pages.join(" "), expected);
  }
});

test("a search reads a large scope to its end, a bounded batch at a time", async (createStorage) => {
  await using db = await openDatabase(await createStorage());
  const filler = Array.from({ length: 60 }, (_, n) => [`m${n}`, createJson(100_000)]);
  await openScope(db).commit({ writes: [["a", '"Needle"'], ...filler, ["z", '"needle"']] });
  const batches = [];
  async function readAndRecord(sql, params) {
    const rows = await db.read(sql, params);
    batches.push(JSON.stringify(rows).length);
    return rows;
  }
  assert.deepEqual(await openScope({ ...db, read: readAndRecord }).listKeys({ search: "NEEDLE" }), [
    "a",
    "z",
  ]);
  assert(Math.max(...batches) < 1_200_000);
});

test("the quota counts keys and values of all a plugin's owners, in bytes", async (createStorage) => {
  await using db = await openDatabase(await createStorage());
  const [alice, bob] = ["alice", "bob"].map((owner) => openScope(db, { owner, quota: 20 }));
  assert.equal(await alice.write({ a: createJson(20) }), "full");
  assert.equal(await alice.write({ é: '"éé"' }), "committed");
  assert.equal(await bob.write({ a: "1", b: createJson(10) }), "full");
  assert.deepEqual(await bob.listKeys(), []);
  assert.equal(await bob.write({ a: "1", b: createJson(9) }), "committed");
  assert.equal(await alice.write({ c: "1" }), "full");
  assert.equal(await openScope(db, { plugin: "todo", quota: 20 }).write({ a: createJson(19) }), "committed");
});

test("over its quota, a plugin can still delete, shrink and move records", async (createStorage) => {
  await using db = await openDatabase(await createStorage());
  await openScope(db).write({ a: createJson(50), b: createJson(50), c: createJson(50) });
  const records = openScope(db, { quota: 10 });
  assert.equal(await records.write({ a: null }), "committed");
  assert.equal(await records.write({ b: createJson(49) }), "committed");
  assert.equal(await records.write({ d: createJson(50), c: null }), "committed");
  assert.equal(await records.write({ e: createJson(51), d: null }), "full");
  assert.equal(await records.write({ b: null, d: null, e: createJson(9) }), "committed");
});

/** Two connections to one database. `openOnReplica` alternates between them by `index`. */
async function openReplicas(config) {
  const replicas = [await openDatabase(config), await openDatabase(config)];
  return {
    openOnReplica: (index, options) => openScope(replicas[index % 2], options),
    [Symbol.asyncDispose]: () => Promise.all(replicas.map((db) => db.close())),
  };
}

test("concurrent replicas lose no update", async (createStorage) => {
  await using replicas = await openReplicas(await createStorage());
  const { openOnReplica } = replicas;
  await runConcurrently(12, async (index) => {
    for (const records = openOnReplica(index);;) {
      const { json = "0", version = 0 } = await records.get("count") ?? {};
      const writes = [["count", `${Number(json) + 1}`]];
      if (await records.commit({ reads: [["count", version]], writes }) === "committed") return;
    }
  });
  assert.equal((await openOnReplica(0).get("count")).json, "12");
});

test("concurrent replicas see no conflict between plain writes", async (createStorage) => {
  await using replicas = await openReplicas(await createStorage());
  const { openOnReplica } = replicas;
  const crossed = [{ a: "1", b: "1" }, { b: "2", a: "2" }];
  const plain = await runConcurrently(
    60,
    (index) => openOnReplica(index, { owner: `user${index % 3}` }).write(crossed[index % 2]),
  );
  assert.deepEqual(plain, Array(60).fill("committed"));
});

test("concurrent replicas do not exceed the quota", async (createStorage) => {
  await using replicas = await openReplicas(await createStorage());
  const { openOnReplica } = replicas;
  const filling = await runConcurrently(
    40,
    (index) =>
      openOnReplica(index, { plugin: "small", owner: `${index}`, quota: 70 }).write({ k: createJson(9) }),
  );
  assert.equal(filling.filter((result) => result === "committed").length, 7);
});

test("concurrent replicas cause no write skew", async (createStorage) => {
  await using replicas = await openReplicas(await createStorage());
  const { openOnReplica } = replicas;
  const skewed = await runConcurrently(20, (index) => {
    const [mine, theirs] = index % 2 ? ["x", "y"] : ["y", "x"];
    return openOnReplica(index, { owner: `pair${index >> 1}` }).commit({
      reads: [[theirs, 0]],
      writes: [[mine, "1"]],
    });
  });
  assert.equal(skewed.filter((result) => result === "committed").length, 10);
});

test("purging an owner or a plugin deletes only that, and frees its quota", async (createStorage) => {
  await using db = await openDatabase(await createStorage());
  const scopes = ["notes", "todo"].flatMap((plugin) =>
    ["alice", "bob"].map((owner) => openScope(db, { plugin, owner, quota: 20 }))
  );
  const countRecords = () => Promise.all(scopes.map(async (records) => (await records.listKeys()).length));
  for (const records of scopes) await records.write({ k: createJson(9) });
  await db.write(buildPurgeOwnerStatements("alice"));
  assert.deepEqual(await countRecords(), [0, 1, 0, 1]);
  await purgePlugin(db, "notes");
  assert.deepEqual(await countRecords(), [0, 0, 0, 1]);
  assert.deepEqual([await hasRecords(db, "notes"), await hasRecords(db, "todo")], [false, true]);
  assert.equal(await scopes[0].write({ k: createJson(19) }), "committed");
  assert.equal(await scopes[2].write({ k: createJson(10) }), "full");
  assert.equal(await scopes[2].write({ k: createJson(9) }), "committed");
});
