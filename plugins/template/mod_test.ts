import assert from "node:assert/strict";
import { testPlugin } from "bulkhead/testing";
import * as pluginModule from "./mod.ts";

const config = { enabled: true };

Deno.test("each user has a list of their own", async () => {
  await using plugin = await testPlugin(pluginModule, { config });
  await plugin.as("alice").action("add", { text: "milk" });

  const { content } = await plugin.as("alice").tool("list_items");
  assert.deepEqual(JSON.parse(content), { items: ["milk"] });
  assert.deepEqual(await plugin.as("bob").action("list"), { items: [] });
});

Deno.test("an empty item is refused", async () => {
  await using plugin = await testPlugin(pluginModule, { config });
  await assert.rejects(plugin.as("alice").action("add", { text: " " }), {
    status: 422,
    message: "Write something first.",
  });
});
