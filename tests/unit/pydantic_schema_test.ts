import assert from "node:assert/strict";
import { testPlugin } from "bulkhead/testing";
import { flattenSchema } from "../../src/lib/json/schema_flattening.ts";
import { parseToolSchema } from "../../src/protocol/registration/schema.ts";
import cases from "../fixtures/pydantic/schemas.json" with { type: "json" };

for (const [title, { schema: inputSchema, valid, invalid }] of Object.entries(cases)) {
  Deno.test(`a tool agrees with pydantic on the input of ${title}`, async () => {
    const plugin = await testPlugin((host) =>
      host.registerTool({ name: "echo", description: "Echoes.", inputSchema, handler: (input) => input })
    );
    const callTool = (args) => plugin.as("alice").tool("echo", args);
    assert.deepEqual(await callTool(valid), { content: JSON.stringify(valid), isError: false });
    assert.match((await callTool(invalid)).content, /^Invalid plugin tool input\. /);
    assert.equal(
      parseToolSchema(flattenSchema(plugin.registration.tools[0].inputSchema), "echo").type,
      "object",
    );
  });
}
