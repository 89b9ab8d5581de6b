import assert from "node:assert/strict";
import { join } from "node:path";
import { startModel } from "../support/model.ts";
import { assertRefused } from "../support/packages.ts";
import { createHome, ROOT, startBulkhead } from "../support/server.ts";
import { runThread } from "../support/threads.ts";
import { connectMcp, REVISIONS } from "../support/tools.ts";

const UNION_PLUGIN = `export const install = (host) => host.registerTool({
  name: "pour",
  description: "Pours.",
  inputSchema: {
    $defs: { Cups: { type: "object", properties: { cups: { type: "number" } }, required: ["cups"] } },
    anyOf: [{ $ref: "#/$defs/Cups" }, { type: "object", properties: { all: { const: true } }, required: ["all"] }],
  },
  handler: (input) => input,
});`;

let model, server, alice;
Deno.test.beforeAll(async () => {
  model = startModel();
  server = await startBulkhead({
    files: { "union.ts": UNION_PLUGIN },
    config: { model: model.config, plugins: [{ use: "./union.ts" }] },
  });
  alice = server.as("alice");
});
Deno.test.afterAll(async () => {
  await server[Symbol.asyncDispose]();
  await model[Symbol.asyncDispose]();
});

Deno.test("a model gets a union as an object schema, and an error that names the invalid argument", async () => {
  model.script(
    { calls: [{ name: "pour", args: { cups: "5" } }, { name: "pour", args: { cups: 5 } }] },
    "Done.",
  );
  await runThread(alice, "Pour.");
  const { parameters } = model.requests[0].body.tools.find((tool) => tool.function.name === "pour").function;
  assert.deepEqual([parameters.type, parameters.anyOf, Object.keys(parameters.properties).sort()], [
    "object",
    undefined,
    ["all", "cups"],
  ]);
  assert.match(model.requests[1].results[0], /^Invalid plugin tool input\. cups: must be number/);
  assert.equal(model.requests[1].results[1], '{"cups":5}');
});

Deno.test("an MCP client gets a union with type object and its alternatives", async () => {
  for (const revision of REVISIONS) {
    await using mcp = await connectMcp(server, alice, revision);
    const { inputSchema } = (await mcp.listTools()).tools.find(({ name }) => name === "pour");
    assert.deepEqual([inputSchema.type, inputSchema.anyOf.length], ["object", 2]);
  }
});

Deno.test("check refuses a config key that the plugin's configSchema does not declare", async () => {
  await using home = await createHome({ config: {} });
  const args = ["check", join(ROOT, "plugins/examples/tool-policy"), "--yes"];
  await assertRefused(
    home,
    [...args, "--set", "Deny=wipe"],
    /config\.Deny: unknown key; did you mean "deny"\?/,
  );
  assert.match(await home.run(args), /tool-policy is valid/);
});
