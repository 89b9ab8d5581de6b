import assert from "node:assert/strict";
import { mergeTextDeltas } from "../../src/gateway/models/text_deltas.ts";
import { waitForDelay } from "../../src/lib/async/clock.ts";
import { createFakeClock } from "../support/fake_clock.ts";
import { createTestClient } from "../support/model_client.ts";
import { PROVIDER_NAMES, startProvider } from "../support/providers/mod.ts";

/** In `script`, a number is a delay and an error is thrown. Resolves to each output with its time. */
async function mergeScript(...script) {
  const clock = createFakeClock();
  async function* generateEvents() {
    for (const step of script) {
      if (step instanceof Error) throw step;
      if (typeof step === "number") await waitForDelay(clock, step);
      else yield typeof step === "string" ? { text: step } : step;
    }
  }
  const findTextDelta = (event) =>
    "text" in event ? { blockId: event.block, fields: event, key: "text" } : undefined;
  const outputs = [];
  const merged = mergeTextDeltas(generateEvents(), { findTextDelta, getIntervalMs: () => 100, clock });
  Array.fromAsync(merged, (event) => outputs.push([clock.now(), event.text ?? event.type]))
    .catch((error) => outputs.push([clock.now(), error.message]));
  await clock.advance(10_000);
  return outputs;
}

Deno.test("the first delta passes at once, and those within the interval are merged", async () => {
  assert.deepEqual(await mergeScript("a", 10, "b", 10, "c", 500, "d"), [[0, "a"], [100, "bc"], [520, "d"]]);
});

Deno.test("another event or block ends the delay, and keeps its order", async () => {
  const outputs = await mergeScript("a", "b", 10, { type: "call" }, "c", { text: "d", block: 1 });
  assert.deepEqual(outputs, [[0, "a"], [10, "b"], [10, "call"], [10, "c"], [10, "d"]]);
});

Deno.test("delayed text precedes the error that follows it", async () => {
  const outputs = await mergeScript("a", "b", "c", 10, new Error("reset"));
  assert.deepEqual(outputs, [[0, "a"], [10, "bc"], [10, "reset"]]);
});

Deno.test("merged text is passed on once it is long", async () => {
  const outputs = await mergeScript(...Array(5).fill("x".repeat(10_000)), 1000);
  assert.deepEqual(outputs.map(([timeMs, text]) => [timeMs, text.length]), [[0, 1e4], [0, 2e4], [0, 2e4]]);
});

for (const provider of PROVIDER_NAMES.filter((name) => name !== "google")) {
  Deno.test(`concurrent replies from ${provider} have merged deltas and all their content`, async () => {
    using model = startProvider(provider);
    const text = "A reply that has many deltas.";
    model.script(...Array(4).fill({ text, calls: [{ name: "ls", args: { path: "/" } }] }));
    // Time never advances, so every interval lasts until the next event of another kind.
    const requestReply = createTestClient(model.config, { name: model.config.name }, createFakeClock());
    const deltaCounts = await Promise.all(Array.from({ length: 4 }, async () => {
      const deltas = [];
      const { content, calls, reasoning } = await requestReply({ onText: (delta) => deltas.push(delta) });
      assert.deepEqual([deltas.join(""), content, calls[0].args], [text, text, { path: "/" }]);
      assert.ok(reasoning);
      return deltas.length;
    }));
    assert.ok(Math.min(...deltaCounts) <= 2, `${deltaCounts}`);
  });
}
