import assert from "node:assert/strict";
import { createTestClient } from "../support/model_client.ts";
import { createProviderEvents, startModel } from "../support/model.ts";
import { sleep } from "../support/server.ts";

/** A stream that sends `event` for 1.2 s, and then answers. */
function* createSlowStream(provider, event) {
  for (let index = 0; index < 12; index++) yield* [event, sleep(100)];
  yield* createProviderEvents(provider, { deltas: ["Hi"], calls: [] });
}

const KEEP_ALIVE_EVENTS = { "anthropic": { type: "ping" }, "openai-compatible": "\n: keep-alive" };

for (const [provider, event] of Object.entries(KEEP_ALIVE_EVENTS)) {
  Deno.test(`${provider}: keep-alive events defer the timeout`, async () => {
    await using mock = startModel({ provider });
    mock.script({ chunks: createSlowStream(provider, event) });
    assert.equal((await createTestClient(mock.config, { timeoutSeconds: 1 })()).content, "Hi");
  });
}

Deno.test("pings stop deferring the timeout after 30 minutes without output", async () => {
  await using mock = startModel({ provider: "anthropic" });
  mock.script({ chunks: createSlowStream("anthropic", { type: "ping" }) });
  let time = 0;
  const clock = { now: () => time += 16 * 60_000 };
  await assert.rejects(createTestClient(mock.config, { timeoutSeconds: 0.3 }, clock)(), { kind: "timeout" });
});
