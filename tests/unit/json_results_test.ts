import assert from "node:assert/strict";
import { testPlugin } from "bulkhead/testing";

async function installConstantPlugin(value) {
  const entry = { name: "get", handler: () => value };
  const plugin = await testPlugin((host) =>
    host.plugin({
      namespace: "a",
      title: "A",
      enabled: true,
      backend: [entry],
      tools: [{ ...entry, description: "Gets." }],
    })
  );
  return plugin.as("alice");
}

const cyclic = {};
cyclic.left = cyclic.right = cyclic;
const NON_JSON_VALUES = {
  Uint8Array: new Uint8Array(2),
  Buffer: Buffer.from("a"),
  ArrayBuffer: new ArrayBuffer(1),
  Map: new Map(),
  Set: new Set(),
  NaN,
  Infinity,
  BigInt: 1n,
  Error: Object.assign(new Error("a"), { code: 1 }),
  Promise: Promise.resolve(),
  RegExp: /a/,
  Response: new Response(),
  Blob: new Blob([]),
  Headers: new Headers(),
  Iterator: [1].values(),
  function: () => {},
  symbol: Symbol(),
  "invalid Date": new Date(NaN),
  WeakMap: { toJSON: () => new WeakMap() },
  circular: cyclic,
};

for (const [type, value] of Object.entries(NON_JSON_VALUES)) {
  Deno.test(`a nested ${type} is an error that names it, in a result and in the store`, async () => {
    const nested = { rows: [{ cell: value }] };
    const user = await installConstantPlugin(nested);
    const message = new RegExp(`\\.rows\\.0\\.cell.* is .*${type}`);
    await assert.rejects(user.action("get"), { status: 502, message });
    assert.match((await user.tool("get")).content, message);
    await assert.rejects(user.store.set("key", nested), { message });
    assert.equal(await user.store.get("key"), undefined);
  });
}

Deno.test("dates, toJSON, class instances and undefined properties are serialised", async () => {
  class Point {
    x = 1;
    getX = () => this.x;
  }
  const value = {
    date: new Date(0),
    url: new URL("https://example.com/"),
    point: new Point(),
    absent: undefined,
    bare: Object.create(null),
    custom: Object.assign(new Map(), { toJSON: () => [1] }),
  };
  assert.deepEqual(
    await (await installConstantPlugin(value)).action("get"),
    JSON.parse(JSON.stringify(value)),
  );
});
