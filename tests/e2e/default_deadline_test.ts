import assert from "node:assert/strict";
import { createProbeEntry } from "../support/faults.ts";
import { startBulkhead } from "../support/server.ts";

Deno.test("by default a handler has 30 seconds", async () => {
  await using server = await startBulkhead({ config: { plugins: [createProbeEntry()] } });
  const callWaitAction = (ms) => server.as("alice").action("probe", "wait", { ms });
  const [inTime, late] = await Promise.all([callWaitAction(28_000), callWaitAction(31_500)]);
  assert.equal(inTime.status, 200);
  assert.deepEqual([late.status, late.body], [504, { detail: "Plugin action timed out." }]);
});
