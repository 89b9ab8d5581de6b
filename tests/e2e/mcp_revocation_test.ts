import assert from "node:assert/strict";
import { createClient, startBulkhead, waitUntil } from "../support/server.ts";
import { connectMcp, createToolFixtureEntry, readMarks, REVISIONS } from "../support/tools.ts";
import { createSignedInClient } from "../support/visitor.ts";

/** Suspends each tool call, which the edge has authenticated by then, until the `resume` action is called. */
const GATE_PLUGIN = `export function install(host) {
  const suspended = [];
  const resume = () => suspended.splice(0).forEach((resolve) => resolve());
  const backend = [{ name: "count", handler: () => suspended.length }, { name: "resume", handler: resume }];
  host.plugin({ namespace: "gate", title: "Gate", enabled: true, backend });
  host.registerMiddleware({
    name: "gate",
    wrapToolCall: (call, next) => new Promise((resolve) => suspended.push(resolve)).then(() => next(call)),
  });
}`;

let server;
Deno.test.beforeAll(async () => {
  server = await startBulkhead({
    files: { "gate.ts": GATE_PLUGIN },
    config: {
      plugins: [createToolFixtureEntry("kit"), { use: "./gate.ts", permissions: { agent: ["middleware"] } }],
    },
  });
});
Deno.test.afterAll(() => server[Symbol.asyncDispose]());

for (const revision of REVISIONS) {
  Deno.test(`on ${revision}, a tool that needs approval is refused if the pre-approved token was revoked`, async () => {
    const owner = await createSignedInClient(server.url, "alice");
    const tokenForm = { name: revision, expires_in_days: 1, pre_approved: true };
    const { id, token } = (await owner.post("/api/auth/tokens", tokenForm)).body;
    await using mcp = await connectMcp(server, createClient(server.url, token), revision);
    const pendingResult = mcp.callTool({ name: "risky", arguments: { label: revision } });
    await waitUntil(async () => (await server.as("alice").action("gate", "count")).body === 1);
    assert.equal((await owner.call("DELETE", `/api/auth/tokens/${id}`)).status, 200);
    await server.as("alice").action("gate", "resume");
    const { isError, content } = await pendingResult;
    assert.equal(isError, true);
    assert.match(content[0].text, /pre-approved API token was revoked/);
    assert.ok(!(await readMarks(server)).includes(revision));
  });
}
