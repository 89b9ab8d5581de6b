import assert from "node:assert/strict";
import { createProbeEntry } from "../support/faults.ts";
import { startBulkhead } from "../support/server.ts";

const permissions = {
  net: ["internal.example:443"],
  read: ["/srv/payroll"],
  env: ["PAYROLL_REGION"],
  data: true,
};
let server;
Deno.test.beforeAll(async () =>
  server = await startBulkhead({ config: { plugins: [createProbeEntry({}, { permissions })] } })
);
Deno.test.afterAll(() => server[Symbol.asyncDispose]());

Deno.test("a member sees a plugin's kinds of access, without hosts, paths or variable names", async () => {
  const [listing] = (await server.as("alice").get("/api/plugins")).body;
  assert.deepEqual([listing.access, listing.permissions], [["net", "read", "env", "data"], null]);
  assert.doesNotMatch(JSON.stringify(listing), /internal\.example|payroll/i);
});

Deno.test("an admin sees a plugin's grants in full", async () => {
  const [listing] = (await server.as("admin").get("/api/plugins")).body;
  assert.deepEqual(listing.permissions, {
    ...permissions,
    write: [],
    shared_store: false,
    agent: [],
    connections: [],
    triggers: [],
  });
});

Deno.test("an action answers any method but POST with 405", async () => {
  for (const method of ["GET", "PUT", "DELETE"]) {
    const { status, headers } = await server.as("alice").call(method, "/api/plugins/probe/actions/echo");
    assert.deepEqual([status, headers.get("allow")], [405, "POST"]);
  }
});
