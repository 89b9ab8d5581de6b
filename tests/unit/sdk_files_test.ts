import assert from "node:assert/strict";
import { testPlugin } from "bulkhead/testing";
import * as fileTools from "../fixtures/agent/file_tools.ts";

Deno.test("testPlugin gives a tool the user's files, and keeps those that it writes", async () => {
  await using plugin = await testPlugin(fileTools);
  const alice = plugin.as("alice");
  alice.files.set("/uploads/a.bin", new Uint8Array([0, 255]));
  await alice.tool("copy_file", { source: { path: "/uploads/a.bin" }, name: "b.bin" });
  assert.deepEqual(alice.files.get("/artifacts/b.bin"), new Uint8Array([0, 255]));
  assert.equal(plugin.as("bob").files.size, 0);
});

Deno.test("testPlugin refuses a path that is not an argument of the call", async () => {
  await using plugin = await testPlugin(fileTools);
  plugin.as("alice").files.set("/uploads/a.bin", new Uint8Array(1));
  const { content } = await plugin.as("alice").tool("read_joined", { segments: ["", "uploads", "a.bin"] });
  assert.match(content, /one of its call's arguments/);
});
