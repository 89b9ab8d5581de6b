import assert from "node:assert/strict";
import { startBulkhead } from "../support/server.ts";

const PLUGIN = `import { storeBackend } from "bulkhead";
export function install(host, { namespace, prefix }) {
  const mount = (prefix) => host.registerBackendRoute(prefix, storeBackend());
  if (prefix) mount(prefix);
  host.plugin({ namespace, title: namespace, enabled: true, backend: [{ name: "mount", handler: (input) => void mount(input.prefix) }] });
}`;
const createEntry = (namespace, prefix) => ({
  name: namespace,
  use: `./${namespace}.ts`,
  config: { namespace, prefix },
  permissions: { agent: ["routes"] },
});

let server;
Deno.test.beforeAll(async () => {
  server = await startBulkhead({
    config: { plugins: [createEntry("late", ""), createEntry("owner", "/notes/")] },
    files: { "late.ts": PLUGIN, "owner.ts": PLUGIN },
  });
});
Deno.test.afterAll(() => server[Symbol.asyncDispose]());

async function mountLate(prefix) {
  assert.equal((await server.as("alice").action("late", "mount", { prefix })).status, 200);
  await server.home.run(["reload"]);
}

async function callTool(name, args) {
  return (await server.as("alice").tool(name, args)).body.content;
}

for (const prefix of ["/notes/", "/notes/inner/"]) {
  Deno.test(`a late route at ${prefix} does not take over another plugin's files`, async () => {
    await callTool("write_file", { file_path: `${prefix}a.txt`, content: "original" });
    await mountLate(prefix);
    assert.match(await callTool("read_file", { file_path: `${prefix}a.txt` }), /original/);
    await server.waitForLog(new RegExp(`route ${prefix} is skipped`));
  });
}

Deno.test("a late route at an unowned prefix is mounted at the next reload", async () => {
  await mountLate("/free/");
  await callTool("write_file", { file_path: "/free/a.txt", content: "mounted" });
  assert.match(await callTool("read_file", { file_path: "/free/a.txt" }), /mounted/);
});
