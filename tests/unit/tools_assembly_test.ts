import assert from "node:assert/strict";
import { assembleTools } from "../../src/gateway/tools/assemble_tools.ts";

Deno.test("two plugin tools whose hashed names collide are both left out, with a warning", () => {
  // Found by search: in the namespace "acme", the first two share all 12 characters of their hashes.
  const tools = ["a0a37b30978c", "b732073fbddd", "other"]
    .map((end) => ({ name: `a_name_of_more_than_25_letters_${end}`, description: end, group: "extensions" }));
  const info = { namespace: "acme", enabled: true, tools };
  const plugin = { spec: { name: "acme", approve: [] }, registration: { tools: [], contributions: [info] } };
  const catalog = {
    plugins: [plugin],
    contributions: new Map([["acme", { plugin, info }]]),
    approvals: [],
    agents: { default: { toolGroups: null } },
  };
  const warnings = [];
  const { byName } = assembleTools(catalog, [], (_plugin, message) => warnings.push(message)).get(
    "default",
  );
  assert.deepEqual([...byName.values()].map(({ info }) => info.description), ["other"]);
  assert.match(warnings[0], /_e8b4dcb4096a" is skipped/);
});
