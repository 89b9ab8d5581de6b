import assert from "node:assert/strict";
import { InvalidInput } from "bulkhead";
import { testPlugin } from "bulkhead/testing";
import { z } from "zod";
import { createMemoryRecordStore } from "../../src/sandbox/host/store/memory_records.ts";
import { createStore } from "../../src/sandbox/host/store/store.ts";

function install(host, config) {
  host.plugin({
    namespace: "acme.todo",
    title: "To do",
    enabled: config.enabled === true,
    backend: [{
      name: "add",
      async handler({ text }, { store }) {
        if (typeof text !== "string") throw new InvalidInput("text is required");
        await store.set(text, true);
      },
    }],
    tools: [{
      name: "list_items",
      description: "Lists.",
      inputSchema: z.object({ limit: z.number().default(1).refine((limit) => limit !== 13) }),
      handler: async ({ limit }, { store }) => (await store.list({ limit })).items.map(({ key }) => key),
    }],
  });
}

const ENABLED = { config: { enabled: true } };

Deno.test("testPlugin runs actions and tools with a separate store for each user", async () => {
  await using plugin = await testPlugin(install, ENABLED);
  const alice = plugin.as("alice");
  for (const text of ["milk", "tea"]) assert.equal(await alice.action("add", { text }), null);
  assert.deepEqual(await alice.tool("list_items"), { content: '["milk"]', isError: false });
  assert.deepEqual(await plugin.as("bob").tool("list_items"), { content: "[]", isError: false });
});

Deno.test("testPlugin validates tool input", async () => {
  await using plugin = await testPlugin(install, ENABLED);
  const cases = [["2", "Invalid input: expected number, received string"], [13, "Invalid input"]];
  for (const [limit, rule] of cases) {
    assert.deepEqual(await plugin.as("alice").tool("list_items", { limit }), {
      content: `Invalid plugin tool input. limit: ${rule}`,
      isError: true,
    });
  }
});

Deno.test("a failed action has the status that the gateway would send", async () => {
  await using plugin = await testPlugin(install, ENABLED);
  const alice = plugin.as("alice");
  await assert.rejects(alice.action("add"), { status: 422, message: "Invalid plugin action input." });
  await assert.rejects(alice.action("add", { text: "x".repeat(256 << 10) }), { status: 413 });
  await assert.rejects(alice.action("absent"), { status: 404 });
  await assert.rejects((await testPlugin(install)).as("alice").action("add"), { status: 403 });
});

Deno.test("disposing of a test plugin runs its shutdown callback once", async () => {
  let callCount = 0;
  const plugin = await testPlugin((host) => host.onShutdown(() => callCount++));
  await plugin[Symbol.asyncDispose]();
  assert.equal(callCount, 1);
});

Deno.test("a store key has 1 to 512 well-formed characters", async () => {
  const store = createStore(createMemoryRecordStore());
  await store.set("🔖".repeat(512), null);
  assert.equal(await store.get("🔖".repeat(512)), null);
  for (const key of ["", "a".repeat(513), "a\0", "\ud800", 1]) {
    await assert.rejects(store.set(key, 1), /store key/);
  }
});

Deno.test("the store rejects undefined and a value nested over 256 levels", async () => {
  const store = createStore(createMemoryRecordStore());
  await assert.rejects(store.set("a", undefined), /use delete/);
  await assert.rejects(store.set("a", JSON.parse("[".repeat(257) + "]".repeat(257))), /nested/);
});

Deno.test("store.list rejects invalid options", async () => {
  const store = createStore(createMemoryRecordStore());
  for (const options of [{ limit: 0 }, { limit: 1001 }, { prefix: 1 }, { reverse: 1 }, { search: null }]) {
    await assert.rejects(store.list(options), /list's/);
  }
});

Deno.test("500 transactions that race on one key all succeed, in a number of attempts that grows linearly", async () => {
  const store = createStore(createMemoryRecordStore());
  let attemptCount = 0;
  await Promise.all(Array.from({ length: 500 }, () =>
    store.transaction(async (tx) => {
      attemptCount++;
      await tx.set("count", (await tx.get("count") ?? 0) + 1);
    })));
  assert.equal(await store.get("count"), 500);
  assert.ok(attemptCount <= 1000, `${attemptCount} attemptCount`);
});

Deno.test("retries are serialized on the shared key, even when it is not the first key read", async () => {
  const store = createStore(createMemoryRecordStore());
  let attemptCount = 0;
  await Promise.all(Array.from({ length: 200 }, (_, voter) =>
    store.transaction(async (tx) => {
      attemptCount++;
      await tx.set(`voted/${voter}`, !await tx.get(`voted/${voter}`));
      await tx.set("count", (await tx.get("count") ?? 0) + 1);
      await tx.get(`banned/${voter}`);
    })));
  assert.equal(await store.get("count"), 200);
  assert.ok(attemptCount <= 400, `${attemptCount} attemptCount`);
});

Deno.test("conflicts fail a transaction only if its own call bypasses tx", async () => {
  const incrementCount = async (from, to) => await to.set("count", (await from.get("count") ?? 0) + 1);
  let remainingConflicts = 30;
  const backend = Object.entries({
    bypassing: (_, { store }) => store.transaction((tx) => incrementCount(tx, store)),
    direct: (_, { store }) => incrementCount(store, store),
    interrupted: (_, { store }) =>
      store.transaction(async (tx) => {
        await incrementCount(tx, tx);
        if (remainingConflicts-- > 0) await alice.action("direct");
      }),
  }).map(([name, handler]) => ({ name, handler }));
  const plugin = await testPlugin((host) =>
    host.plugin({ namespace: "a", title: "A", enabled: true, backend })
  );
  const alice = plugin.as("alice");
  await alice.action("interrupted");
  assert.equal(await alice.store.get("count"), 31);
  await assert.rejects(alice.action("bypassing"), ({ cause }) => /write through tx/.test(cause.message));
});

Deno.test("an object with toJSON is stored as its JSON, ignoring its other properties", async () => {
  const store = createStore(createMemoryRecordStore());
  const row = { table: { rows: [] }, toJSON: () => "a".repeat(600) };
  row.table.rows.push(row);
  await store.set("row", row);
  assert.equal(await store.get("row"), row.toJSON());
});

Deno.test("a transaction that listed runs again when a key appears", async () => {
  const store = createStore(createMemoryRecordStore());
  await Promise.all(
    ["a", "b", "c"].map((key) =>
      store.transaction(async (tx) => (await tx.list()).items.length < 2 && tx.set(key, 1))
    ),
  );
  assert.equal((await store.list()).items.length, 2);
});

Deno.test("a transaction that throws writes nothing, even through a leaked tx", async () => {
  const store = createStore(createMemoryRecordStore());
  let leakedTx;
  await assert.rejects(
    store.transaction(async (tx) => {
      await (leakedTx = tx).set("a", 1);
      throw new Error("No.");
    }),
    /No\./,
  );
  assert.equal(await store.get("a"), undefined);
  await assert.rejects(leakedTx.set("a", 1), /has ended/);
});

Deno.test("a transaction that throws after inconsistent reads is retried", async () => {
  const store = createStore(createMemoryRecordStore());
  const result = await store.transaction(async (tx) => {
    const a = await tx.get("a");
    if (!a) await Promise.all([store.set("a", 1), store.set("b", 1)]);
    assert.equal(await tx.get("b"), a);
    return a;
  });
  assert.equal(result, 1);
});
